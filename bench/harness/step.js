// The process in which one side of one row prepares or measures. Without a side, the row itself prepares.
const { module, row, side, step, context } = JSON.parse(process.argv[2]);
const found = (await import(module)).default.find(({ name }) => name === row);
const steps = side === undefined ? found : found.sides[side];
const figures = await (typeof steps === 'function' ? steps : steps[step])(context);
process.send(figures ?? {}, () => process.exit());
