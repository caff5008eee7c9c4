import { get, post } from './api.js';
import { confirm } from './dialog.js';
import { h } from './dom.js';
import { formats, selectDocuments } from './selector.js';
import { tab } from './tab.js';
import { badge, button, checkbox, choice, empty, heading, icon, notice, pickColumn, select, selectionBanner, table, terms, toast } from './widgets.js';

const priorities = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
const picked = new Set();
// While there are unsaved changes, draft is the broker with them, and base as it was read.
// The draft keeps base's revision, so that Save cannot undo another's edit.
let chosen, base, draft, refusal;

export const documents = tab({
  id: 'documents', title: 'Documents', head, body,
  load: () => draft ? documents.data : get('documents'),
  flag: () => draft && badge('warn', 'unsaved'),
});

addEventListener('beforeunload', (event) => {
  if (draft) event.preventDefault();
});

const shown = () => draft ?? documents.data?.brokers.find(({ broker }) => broker === chosen) ?? documents.data?.brokers[0];

function edit(changes) {
  if (!draft) base = shown();
  draft = { ...shown(), ...changes };
  if (JSON.stringify(draft) === JSON.stringify(base)) draft = refusal = undefined;
  documents.draw();
}

function forget() {
  draft = refusal = undefined;
  picked.clear();
  return documents.refresh();
}

async function save() {
  const section = document.getElementById('documents'), focused = document.activeElement;
  section.inert = true; // an edit made meanwhile would be lost
  try {
    await post('documents', draft);
    await forget();
    toast('Saved, and in force.');
  } catch (error) {
    refusal = error.message;
    documents.draw();
  }
  section.inert = false;
  focused.focus({ preventScroll: true });
}

async function add() {
  const listed = shown().documents, names = listed.map(({ name }) => name);
  const known = [...shown().available, ...draft ? base.documents : []];
  const added = await selectDocuments(known.filter(({ name }) => !names.includes(name)), names);
  if (added.length > 0) edit({ documents: [...shown().documents, ...added] });
}

function head() {
  return heading('Documents', 'The BOD and JSON documents that a broker carries, and their queues.', shown() && [
    button('+ Add', () => void add()),
    button('Discard', () => void confirm('Discard your changes?', 'The list goes back to what the configuration file holds now.', 'Discard', forget), { disabled: !draft }),
    button('Save', save, { class: 'primary', disabled: !draft }),
  ]);
}

function body({ brokers }) {
  const broker = shown();
  if (!broker) return empty('There is no broker', 'Add a section with Type=amqp or Type=stomp to the configuration, and its documents can be managed here.');
  const names = broker.documents.map(({ name }) => name);
  for (const name of picked) if (!names.includes(name)) picked.delete(name);
  const remove = () => edit({ documents: broker.documents.filter(({ name }) => !picked.has(name)) });
  return [
    refusal && notice('bad', 'Not saved. Your changes are still here.', refusal),
    defaults(broker, brokers),
    selectionBanner(picked.size, button([icon('bin'), 'Delete'], remove)),
    names.length === 0 ? empty('No documents', 'Click + Add to choose some.')
      : table('Documents', [pickColumn(names, picked, ({ name }) => name, documents.draw), ...columns(broker)], broker.documents, ({ name }) => name),
  ];
}

function defaults(broker, brokers) {
  function onchange(event) {
    chosen = event.target.value;
    picked.clear();
    documents.draw();
  }
  const chooser = brokers.length > 1 && select(brokers.map((b) => b.broker),
    { 'aria-label': 'Broker', value: broker.broker, disabled: Boolean(draft), title: draft && 'Save or discard your changes first', onchange });
  return h('div.card.padded.pair', null,
    choice(checkbox(null, broker.use_default_queue, (on) => edit({ use_default_queue: on })), h('strong', null, 'Use Default Queue for all documents'),
      'Clear it to give a document its own queues and priority. An empty field then means the default queue.'),
    terms([['Broker', chooser || broker.broker], ['Default write queue', broker.default_write_queue || 'none'], ['Default read queue', broker.can_read && (broker.default_read_queue || 'none')]]));
}

function columns({ use_default_queue: locked, can_read, default_write_queue, default_read_queue }) {
  const set = ({ name }, setting, value) => edit({ documents: shown().documents.map((d) => d.name === name ? { ...d, [setting]: value } : d) });
  const box = (title, setting) => ({ title, class: 'box', cell: (d) => checkbox(`${title}: ${d.name}`, d[setting], (on) => set(d, setting, on)) });
  const queue = (title, setting, usual) => ({
    title, class: 'long',
    cell: (d) => h('input', {
      'aria-label': `${title}: ${d.name}`, placeholder: locked ? 'none' : 'Default queue', spellcheck: 'false', autocapitalize: 'off',
      disabled: locked, value: locked ? usual : d[setting], oninput: (event) => set(d, setting, event.target.value),
    }),
  });
  const priority = (d) => select(priorities,
    { 'aria-label': `Priority: ${d.name}`, disabled: locked, value: String(d.priority), onchange: (event) => set(d, 'priority', Number(event.target.value)) });
  return [
    { title: 'Document', class: 'name', cell: (d) => [d.name, h('small', null, formats[d.format])] },
    box('Write', 'write'),
    can_read && box('Read', 'read'),
    queue('Write to Queue', 'write_queue', default_write_queue),
    can_read && queue('Read from Queue', 'read_queue', default_read_queue),
    { title: 'Priority', cell: priority },
  ].filter(Boolean);
}
