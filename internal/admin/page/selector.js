import { dialog } from './dialog.js';
import { h } from './dom.js';
import { checkbox, choice, field, filterBox, matches, select } from './widgets.js';

export const formats = { bod: 'BOD', json: 'JSON' };
const defaultPriority = 4;

// selectDocuments resolves to those of the available documents that were ticked, and any
// new ones that were named. None has the name of one that is listed.
export async function selectDocuments(available, listed) {
  const ticked = new Set();
  let words = '', typed = '', added = [];

  function body(draw) {
    const tick = (d) => (on) => {
      on ? ticked.add(d) : ticked.delete(d);
      draw();
    };
    const shown = available.filter(({ name }) => matches(words, name));
    return [
      available.length > 6 && filterBox('Filter documents', words, (text) => { words = text; draw(); }),
      available.length === 0 && h('p.muted', null, 'The configuration describes no other document.'),
      h('div.hit', null, shown.map((d) => choice(checkbox(null, ticked.has(d), tick(d)), d.name, formats[d.format], { key: d.name, class: 'card' }))),
      field('New documents', h('input', { name: 'names', autocomplete: 'off', placeholder: 'Sync.SalesOrder, Invoice', oninput: (event) => { typed = event.target.value; draw(); } }),
        'Separate several names with commas. A BOD is named Verb.Noun.'),
      typed.trim() && field('Their type', select([['', 'BOD if named Verb.Noun, else JSON'], ...Object.entries(formats)], { name: 'format' })),
    ];
  }

  function submit({ format }) {
    const same = (a) => (b) => a.toLowerCase() === b.toLowerCase();
    const named = typed.split(',').map((name) => name.trim()).filter(Boolean).map((name) => available.find((d) => same(name)(d.name)) ?? {
      name, format: format || (name.split('.').length === 2 ? 'bod' : 'json'), write: false, read: false, write_queue: '', read_queue: '', priority: defaultPriority,
    });
    added = [...new Set([...available.filter((d) => ticked.has(d)), ...named])];
    const twice = added.find(({ name }, at) => [...listed, ...added.slice(0, at).map((d) => d.name)].some(same(name)));
    if (twice) throw new Error(`${twice.name} is in the list already.`);
  }

  const accepted = await dialog({ title: 'Select Documents', body, accept: 'OK', ready: () => ticked.size > 0 || typed.trim() !== '', submit });
  return accepted ? added : [];
}
