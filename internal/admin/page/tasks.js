import { get, named, post } from './api.js';
import { chart, sparkline } from './chart.js';
import { h } from './dom.js';
import { duration, moment, number, rate, sum } from './format.js';
import { needsAttention, standing, totals, verdict } from './health.js';
import { preview } from './preview.js';
import { tab } from './tab.js';
import { actionsColumn, badge, button, checkbox, choice, empty, filterBox, icon, matches, notice, sinkName, table, toast } from './widgets.js';

// A list longer than this can be filtered.
const shortList = 8;
const filter = { words: '', attention: false };

export const tasks = tab({ id: 'tasks', title: 'Tasks', load, head, body });

// A task's wait is the seconds to its next run, by the server's clock, which the browser's may not match.
async function load() {
  const data = await get('tasks');
  for (const task of data.tasks) task.wait = task.next_run && (new Date(task.next_run) - new Date(data.now)) / 1000;
  return data;
}

function head(data) {
  if (!data) return null;
  const { tone, headline, detail } = verdict(data);
  return h('div.heading', null,
    h('div.verdict', null, h(`span.mark.${tone}`, null, icon(tone)), h('div', null, h('h1', null, headline), h('p', null, detail))),
    button('Reload configuration', reload));
}

function body(data) {
  const long = data.tasks.length > shortList, rates = rater(data);
  const shown = data.tasks.filter((task) => !long || matches(filter.words, task.task, ...task.sinks) && (!filter.attention || needsAttention(task)));
  const set = (name) => (value) => {
    filter[name] = value;
    tasks.draw();
  };
  return [
    data.reload_error && notice('bad', 'The configuration was not reloaded, and the old one goes on', data.reload_error),
    data.tasks.length > 0 && overview(data, rates),
    long && h('div.toolbar', null,
      filterBox('Filter tasks', filter.words, set('words')),
      choice(checkbox(null, filter.attention, set('attention')), 'Only those that need attention'),
      h('span.muted', null, `${shown.length} of ${data.tasks.length}`)),
    shown.length > 0 ? table('Tasks', columns(rates), shown, (task) => task.task, lastError)
      : long ? empty('No task matches', 'Change the filter to see more.')
        : empty('No tasks', 'Add one to the configuration and reload it, or register a subscription.'),
    h('small', null, `tablefeed ${data.version}`),
  ];
}

// rater returns what turns a history into the rates that are drawn. That is only the last two
// minutes while nothing came before them, and never the step under way, which would be a dip.
function rater({ tasks: all, history_step_seconds: step }) {
  const recent = -120 / step - 1;
  const from = all.some(({ history }) => history.slice(0, recent).some(Boolean)) ? 0 : recent;
  return (history) => history.slice(from, -1).map((events) => events / step);
}

function overview({ tasks: all, history_step_seconds: step }, rates) {
  const { backlog, lag, letters, delivered } = totals(all);
  const flow = rates(all[0].history.map((_, at) => sum(all, (task) => task.history[at])));
  const uncounted = all.filter((task) => task.backlog === null).length;
  const figure = (name, value) => h('div.card.padded', null, h('dt', null, name), h('dd', null, value));
  return h('div.overview', null,
    h('dl.figures', null,
      figure('Backlog', uncounted === all.length ? 'unknown' : `${number(backlog)}${uncounted ? '+' : ''}`),
      figure('Longest lag', duration(lag)),
      figure('Delivered since start', number(delivered)),
      figure('Dead letters', lettersLink(letters, ''))),
    h('div.card.padded', null, h('h2', null, 'Throughput ', h('strong', null, rate(flow.at(-1)))), chart(flow, step)));
}

const lettersLink = (count, task) => count === 0 ? '0'
  : h('a.toned.warn', { href: `#dead-letters?${new URLSearchParams({ task })}` }, number(count));

const columns = (rates) => [
  { title: 'Task', class: 'name', cell: (task) => [task.task, task.sinks.length > 0 && h('small', null, `to ${task.sinks.map(sinkName).join(', ')}`)] },
  { title: 'State', class: 'state', cell: (task) => badge(...standing(task)) },
  { title: 'Backlog', class: 'number', cell: (task) => task.backlog === null ? 'unknown' : number(task.backlog) },
  { title: 'Lag', class: 'number', cell: (task) => task.lag_seconds === null ? 'unknown' : duration(task.lag_seconds) },
  { title: 'Dead letters', class: 'number', cell: (task) => lettersLink(task.dead_letters, task.task) },
  { title: 'Throughput', class: 'flow', cell: (task) => trend(rates(task.history)) },
  { title: 'Next run', class: 'next', cell: (task) => [nextRun(task), h('small', null, task.schedule)] },
  actionsColumn(actions),
];

const trend = (flow) => h('div.trend', null, sparkline(flow), rate(flow.at(-1)));

function nextRun(task) {
  if (task.state === 'standby') return 'elsewhere';
  if (!task.next_run) return task.schedule === '' && !['paused', 'stopped'].includes(task.state) ? 'on arrival' : 'none';
  return task.wait <= 1 ? 'now' : `in ${duration(task.wait)}`;
}

function lastError({ last_error: error, failing_since: since, last_success: success }) {
  const times = [since && `Failing since ${moment(since)}.`, success && `Last success at ${moment(success)}.`];
  return error && h('div.reason.bad', null, error, h('small', null, times.filter(Boolean).join(' ')));
}

function actions({ task, state }) {
  const [toggle, action, done] = state === 'paused' ? ['Resume', 'resume', 'is resumed'] : ['Pause', 'pause', 'is paused, and its events wait'];
  const steer = (path, outcome) => async () => {
    await post(named('tasks', task, path));
    toast(`${task} ${outcome}.`);
    await tasks.refresh();
  };
  return [
    button('Run now', steer('run', 'runs now'), { 'aria-label': `Run now: ${task}`, disabled: ['paused', 'stopped', 'standby'].includes(state) }),
    button(toggle, steer(action, done), { 'aria-label': `${toggle}: ${task}`, class: 'toggle' }),
    button('Preview', () => void preview(task), { 'aria-label': `Preview: ${task}` }),
  ];
}

async function reload() {
  try {
    const touched = Object.entries(await post('reload')).filter(([, names]) => names?.length > 0);
    toast(`Reloaded: ${touched.map(([how, names]) => `${how} ${names.join(', ')}`).join('; ') || 'no task has changed'}.`);
  } catch (error) {
    await tasks.refresh();
    throw error.message === tasks.data?.reload_error ? new Error('Not reloaded. The reason is at the top of the page.') : error;
  }
  await tasks.refresh();
}
