import { get, post } from './api.js';
import { confirm } from './dialog.js';
import { h } from './dom.js';
import { number, plural } from './format.js';
import { totals } from './health.js';
import { tab } from './tab.js';
import { tasks } from './tasks.js';
import { actionsColumn, badge, button, disclosure, empty, heading, pickColumn, select, selectionBanner, table, time, toast } from './widgets.js';

const statuses = { open: ['warn', 'Open'], requested: ['busy', 'Being retried'], superseded: ['idle', 'Superseded'] };
const picked = new Set();
const compact = new Intl.NumberFormat('en', { notation: 'compact' });
// pages has the cursor of each page up to the one that is shown.
let task = '', pages = [''];

export const letters = tab({
  id: 'dead-letters', title: 'Dead letters', load, head, body,
  enter: (parameters) => narrow(parameters.get('task') ?? ''),
  flag: () => count('') > 0 && badge('warn', compact.format(count(''))),
});

const knownTasks = () => tasks.data?.tasks ?? [];
const count = (name) => totals(knownTasks().filter((t) => !name || t.task === name)).letters;

// The old rows go at once, so that nobody acts on them under the new filter.
function narrow(name) {
  if (name !== task) [task, pages, letters.data] = [name, [''], undefined];
}

async function load() {
  const page = await get('dead-letters', { task, after: pages.at(-1) });
  if (page.dead_letters.length > 0 || pages.length === 1) return page;
  pages = pages.slice(0, -1);
  return load();
}

function head(page) {
  const names = new Set([...knownTasks().filter((t) => t.dead_letters > 0).map((t) => t.task), task].filter(Boolean));
  const disabled = !page?.dead_letters.length;
  const onchange = (event) => location.assign(`#dead-letters?${new URLSearchParams({ task: event.target.value })}`);
  const all = { all: true, task }, scope = task ? `every dead letter of ${task}` : 'every dead letter';
  return heading('Dead letters', 'Events that could not be rendered, or that a sink refused. Mend the cause, then retry.',
    select([['', 'All tasks'], ...names], { 'aria-label': 'Task', value: task, onchange }),
    button('Retry all', () => retry(all), { disabled }),
    button('Drop all', () => drop(all, scope), { disabled }));
}

function body({ dead_letters: list, next }) {
  const ids = list.map(({ id }) => id);
  for (const id of picked) if (!ids.includes(id)) picked.delete(id);
  if (list.length === 0) return empty('No dead letters', task ? `${task} has none.` : 'An event that cannot be delivered would wait here, with its row and the reason.');
  const turn = (to) => async () => {
    pages = to;
    await letters.refresh();
    scrollTo(0, 0);
  };
  return [
    selectionBanner(picked.size,
      button('Retry', () => retry({ ids: [...picked] })),
      button('Drop', () => drop({ ids: [...picked] }, plural(picked.size, 'dead letter')))),
    table('Dead letters', [pickColumn(ids, picked, ({ id }) => id, letters.draw), ...columns], list, ({ id }) => id, details),
    (next || pages.length > 1) && h('div.toolbar', null,
      button('Older', turn(pages.slice(0, -1)), { disabled: pages.length === 1 }),
      button('Newer', turn([...pages, next]), { disabled: !next }),
      h('span.muted', null, `Page ${number(pages.length)}, oldest first · ${number(count(task))} open`)),
  ];
}

const columns = [
  { title: 'Reference', class: 'name', cell: (letter) => [letter.reference || 'No reference', h('small', null, `Letter ${letter.id}`)] },
  { title: 'Status', class: 'state', cell: (letter) => badge(...statuses[letter.status]) },
  { title: 'Task', class: 'long', cell: (letter) => letter.task },
  { title: 'Set aside', cell: (letter) => time(letter.created) },
  { title: 'Retries', cell: (letter) => number(letter.retries) },
  actionsColumn(({ id, status }) => [
    button('Retry', () => retry({ ids: [id] }), { 'aria-label': `Retry letter ${id}`, disabled: status === 'superseded' }),
    button('Drop', () => drop({ ids: [id] }, `dead letter ${id}`), { 'aria-label': `Drop letter ${id}` }),
  ]),
];

const details = (letter) => h('div.stack', null,
  h('div.reason', { class: statuses[letter.status][0] }, letter.reason),
  disclosure('Row', h('pre', null, letter.row_text)));

const refresh = () => Promise.all([letters.refresh(), tasks.refresh()]);

async function retry(selection) {
  const { delivered, refused, superseded } = await post('dead-letters/retry', selection);
  const others = [refused && `${number(refused)} refused again`, superseded && `${number(superseded)} superseded by a later change`];
  toast(`${[`${number(delivered)} delivered`, ...others.filter(Boolean)].join(', ')}.`, refused ? 'bad' : 'good');
  await refresh();
}

function drop(selection, what) {
  const reach = selection.all ? ' That includes those on other pages.' : '';
  confirm(`Drop ${what}?`, `What is dropped is deleted for good, and is never delivered.${reach}`, 'Drop', async () => {
    const { dropped } = await post('dead-letters/drop', selection);
    toast(`${plural(dropped, 'dead letter')} dropped.`);
    await refresh();
  });
}
