import { post } from './api.js';
import { dialog } from './dialog.js';
import { h } from './dom.js';
import { checkbox, choice, field, select, toast } from './widgets.js';

const input = (name, attributes) => h('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });
const sqlBox = (name, attributes) => h('textarea', { name, autocapitalize: 'off', spellcheck: 'false', ...attributes });
const pair = (...fields) => h('div.pair', null, fields);

// register asks for a subscription. The fields are named as in the API.
export function register(choices, registered) {
  if (choices.brokers.length === 0) {
    return dialog({ title: 'There is no broker', body: () => h('p', null, 'A subscription needs one. Add a section with Type=amqp or Type=stomp to the configuration, and reload it.') });
  }
  const state = { kind: 'sql', broker: choices.brokers[0].name, service: choices.services[0]?.name, durable: false };

  function body(draw) {
    const set = (name, value) => {
      state[name] = value;
      draw();
    };
    const chooser = (name, options) => select(options, { name, required: true, value: state[name] ?? '', onchange: (event) => set(name, event.target.value) });
    const kind = (value, label, hint) => choice(
      h('input', { type: 'radio', name: 'kind', checked: state.kind === value, onchange: () => set('kind', value) }), label, hint, { class: 'card' });
    // The other kind's fields stay, so that what was typed there is not lost.
    const fieldset = (name, fields) => h('fieldset.stack', { hidden: state.kind !== name, disabled: state.kind !== name }, fields);
    return [
      pair(kind('sql', 'SQL subscription', 'Sends the rows of a query as messages.'), kind('events', 'Event subscription', 'Calls a service for each event of a type.')),
      pair(field('Name', input('name', { required: true, autofocus: true })), field('Broker', chooser('broker', choices.brokers.map(({ name }) => name)))),
      fieldset('sql', queryFields(choices, state)),
      fieldset('events', eventFields(choices, state, chooser, set)),
    ];
  }

  async function submit({ kind: _, place, address, keys, expiry, ...form }) {
    const subscription = state.kind === 'sql'
      ? { ...form, [place]: address, keys: keys.split(',').map((key) => key.trim()).filter(Boolean) }
      : { ...form, durable: state.durable, expiry_seconds: Number(expiry ?? 0) * 3600 };
    await post('subscriptions', subscription);
    toast(`${form.name} is active.`);
    await registered();
  }

  return dialog({ title: 'Register a subscription', wide: true, body, accept: 'Register', submit });
}

function queryFields({ brokers, connections }, state) {
  const { documents } = brokers.find(({ name }) => name === state.broker);
  return [
    field('Query', sqlBox('sql', { required: true, rows: 3, placeholder: 'SELECT id, name FROM parts WHERE stock < 5' })),
    pair(
      field('Keys', input('keys', { required: true }), 'The columns that identify a row, with commas.'),
      field('Send each row as', select(documents, { name: 'document', required: true }), documents.length === 0 && 'First give a document Write, in the Documents tab.')),
    pair(
      field('Send to a', select([['queue', 'Queue'], ['topic', 'Topic']], { name: 'place' })),
      field('Name of the queue or topic', input('address', { required: true }))),
    pair(
      field('Database', select([['', 'That of [FetchTasks]'], ...connections.map((name) => [name, `That of ${name}`])], { name: 'connection' })),
      field('Schedule', input('schedule', { placeholder: '@every 1s' }))),
    field('Delete statement (optional)', sqlBox('delete_sql', { rows: 2, placeholder: 'DELETE FROM outbox WHERE @Clause' }),
      'It deletes the rows once they are sent. Without it, a row is sent each time it enters the result.'),
  ];
}

function eventFields({ services, run_as: usual }, state, chooser, set) {
  const users = services.find(({ name }) => name === state.service)?.users ?? [];
  return [
    field('Event type', input('event_type', { required: true, placeholder: '{http://example.com/stock/1.0}PartLow' })),
    pair(
      field('Service', chooser('service', services.map(({ name }) => name)), services.length === 0 && 'First list one under [Services] in the configuration.'),
      field('Run as', [input('run_as', { list: 'users', placeholder: usual }), h('datalist', { id: 'users' }, users.map((user) => h('option', null, user)))])),
    choice(checkbox(null, state.durable, (on) => set('durable', on), { name: 'durable' }), 'Durable', 'The broker keeps the events while the subscription is away.'),
    state.durable && pair(
      field('Subscriber id', input('subscriber_id', { required: true }), 'Unique. The events are kept under it.'),
      field('Hours until a kept event expires', input('expiry', { type: 'number', min: 0, step: 'any', placeholder: 'never' }))),
  ];
}
