import { duration, number, plural, sum } from './format.js';

// Events that wait for less than this many seconds are merely on their way.
const patience = 10;

const states = {
  starting: ['busy', 'Starting'],
  failing: ['bad', 'Failing'],
  paused: ['warn', 'Paused'],
  standby: ['idle', 'Standby'],
};

const broken = (task) => Boolean(task.last_error) && task.state !== 'paused';
const behind = (task) => task.backlog !== 0 && task.lag_seconds >= patience || task.backlog > 0 && task.wait >= patience;

// standing returns a task's tone and label. A quick run does not show, or it would flicker.
export function standing(task) {
  if (task.state === 'stopped') return task.last_error ? ['bad', 'Stopped'] : ['idle', 'Finished'];
  if (states[task.state]) return states[task.state];
  if (behind(task)) return ['busy', task.state === 'running' ? 'Catching up' : 'Waiting'];
  return task.backlog === null ? ['idle', 'Not counted'] : ['good', 'In step'];
}

export const needsAttention = (task) => broken(task) || task.state === 'paused' || behind(task) || task.dead_letters > 0;

export const totals = (tasks) => ({
  backlog: sum(tasks, (task) => task.backlog ?? 0),
  lag: Math.max(0, ...tasks.map((task) => task.lag_seconds ?? 0)),
  letters: sum(tasks, (task) => task.dead_letters),
  delivered: sum(tasks, (task) => task.delivered),
});

// verdict is the worst that is true of the whole service.
export function verdict({ tasks, unhealthy, reload_error: reloadError }) {
  const { backlog, lag, letters } = totals(tasks);
  const said = (tone, label, headline, detail) => ({ tone, label, headline, detail });
  const some = (match, tone, label, what) => {
    const names = tasks.filter(match).map(({ task }) => task);
    const others = names.length > 5 ? ` and ${number(names.length - 5)} more` : '';
    return names.length > 0 && said(tone, label, `${plural(names.length, 'task')} ${names.length === 1 ? 'is' : 'are'} ${what}`,
      `The events of ${names.slice(0, 5).join(', ')}${others} are kept meanwhile.`);
  };
  return some(broken, 'bad', 'Failing', 'failing')
    || unhealthy && said('bad', 'Stalled', 'Work has stalled', unhealthy.split('\n').slice(0, 3).join('; '))
    || some((task) => task.state === 'paused', 'warn', 'Paused', 'paused')
    || letters > 0 && said('warn', 'Dead letters', `${plural(letters, 'event')} could not be delivered`, 'Each is kept as a dead letter, with its row and the reason.')
    || some((task) => task.state === 'starting', 'busy', 'Starting', 'starting')
    || tasks.some(behind) && said('busy', 'Waiting', 'Events are waiting', `The backlog is ${number(backlog)}, and the longest lag ${duration(lag)}.`)
    || reloadError && said('warn', 'Not reloaded', 'In step, on the old configuration', 'The tasks run as they did before the file was changed.')
    || tasks.length === 0 && said('idle', 'Idle', 'Nothing is running', 'The configuration has no scheduled task, and there is no subscription.')
    || some((task) => task.backlog === null && task.state !== 'stopped', 'idle', 'Not counted', 'not counted yet')
    || said('good', 'In step', 'Everything is in step', `${plural(tasks.length, 'task')}, no errors and no dead letters.`);
}
