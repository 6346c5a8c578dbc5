export interface LoggedEvent {
  readonly sequence: number;
  readonly tenant: string;
  readonly id: string;
  readonly type: string;
  readonly data: any;
}

/** What every read model must hold after `log`, by `<read model> <tenant> <key>`. It shares no code with the product. */
export function fold(log: readonly LoggedEvent[], version: number): Record<string, any> {
  const state: Record<string, any> = {};
  const add = (key: string, start: object, sums: Record<string, number>): void => {
    const row = { ...state[key], ...start };
    for (const [name, amount] of Object.entries(sums)) row[name] = (row[name] ?? 0) + amount;
    state[key] = row;
  };
  const tasks = new Map<string, LoggedEvent>();
  const projects = new Map<string, any>();
  const comments = new Map<string, number>();

  for (const event of log) {
    const { tenant, type, data } = event;
    const [task, project] = [`${tenant} ${data.taskId}`, `${tenant} ${data.projectId}`];
    if (type === 'task.saved' || type === 'task.deleted') {
      const newest = tasks.get(task)?.data.version ?? -1;
      if (data.version > newest || (data.version === newest && type === 'task.deleted')) tasks.set(task, event);
    } else if (type === 'task.commented') {
      comments.set(task, (comments.get(task) ?? 0) + 1);
    } else if (type === 'project.saved') {
      if (data.version > (projects.get(project)?.version ?? -1)) projects.set(project, data);
    } else if (type === 'paid') {
      for (const mode of ['atomic', 'eventual'])
        add(`${mode} ${tenant} ${data.account}`, { last: data.amount }, { balance: data.amount });
    } else if (type === 'ticked') {
      add(`ticks ${tenant} ${data.lane}`, { lane: data.lane }, { count: 1 });
      add(`released ${tenant} ${data.lane}`, { lane: data.lane }, { count: 1, weight: version });
      state[`latest ${tenant} ${data.lane}`] = { lane: data.lane, n: Number(event.id.split('-')[1]) };
      add(`view ${tenant} ${data.lane}`, {}, { count: 1 });
    }
  }

  for (const [task, { tenant, type, data }] of tasks) {
    if (type === 'task.deleted') continue;
    const { taskId, title, projectId, owner } = data;
    const count = comments.get(task) ?? 0;
    const projectName = projects.get(`${tenant} ${projectId}`)?.name ?? null;
    for (const table of ['board', 'rebuilt']) {
      state[`${table} ${task}`] = { taskId, title, projectId, owner, comments: count, projectName };
      state[`feed ${table} ${task}`] = { title, owner, comments: count, project: projectName };
    }
    state[`titles ${task}`] = { taskId, title };
    add(`load ${tenant} ${projectId}`, { projectId }, { tasks: 1, comments: count });
  }

  for (const [task, { tenant }] of tasks) {
    if (!state[`board ${task}`]) continue;
    const { taskId, projectId, comments } = state[`board ${task}`];
    const siblings = state[`load ${tenant} ${projectId}`].tasks - 1;
    state[`shares ${task}`] = { taskId, siblings, comments };
    const group = `spread ${tenant} ${siblings}`;
    add(group, { siblings, comments: Math.max(comments, state[group]?.comments ?? 0) }, { tasks: 1 });
  }
  return state;
}
