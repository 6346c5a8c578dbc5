// The process in which one side of one row prepares or measures.
const { module, row, side, step, context } = JSON.parse(process.argv[2]);
const steps = (await import(module)).default.find(({ name }) => name === row).sides[side];
const figures = await (typeof steps === 'function' ? steps : steps[step])(context);
process.send(figures ?? {}, () => process.exit());
