import { get } from './api.js';
import { h } from './dom.js';
import { plural } from './format.js';
import { tab } from './tab.js';
import { button, disclosure, empty, filterBox, heading, select, sinkName } from './widgets.js';

const step = 20, most = 1000, typingPause = 150;
let words = '', index, indexes = [], limit = step, timer;

export const search = tab({ id: 'search', title: 'Search', load, head, body, live: () => false });

async function load() {
  ({ indexes } = await get('choices'));
  if (!indexes.includes(index)) [index] = indexes;
  return index === undefined ? null : { asked: words, ...await get('search', { q: words, sink: index, limit }) };
}

function head() {
  function type(text) {
    [words, limit] = [text, step];
    clearTimeout(timer);
    timer = setTimeout(search.refresh, typingPause);
  }
  function onchange(event) {
    index = event.target.value;
    search.refresh();
  }
  return [
    heading('Search', 'The documents of the embedded index, as they are now.'),
    indexes.length > 0 && h('div.toolbar', { role: 'search' },
      filterBox('Words to search for', words, type),
      indexes.length > 1 && select(indexes.map((name) => [name, sinkName(name)]), { 'aria-label': 'Index', value: index, onchange })),
  ];
}

function body(found) {
  if (!found) return empty('There is no embedded index', 'No task writes to one. Search the other sinks with their own tools.');
  const { hits, more, asked } = found;
  if (hits.length === 0) return asked.trim() ? empty('Nothing found', `No document matches “${asked}”.`) : empty('The index is empty', 'Documents appear here as the tasks deliver them.');
  function showMore() {
    limit = Math.min(limit * 2, most);
    return search.refresh();
  }
  return [
    h('p.muted', { role: 'status' }, `${more ? 'The first ' : ''}${plural(hits.length, 'document')}`),
    h('div.card.hits', null, hits.map(hit)),
    more && hits.length === limit && limit < most && h('div.toolbar', null, button('Show more', showMore)),
  ];
}

const hit = ({ reference, snippet, fields_text: fields }) => h('article.hit.padded', { key: reference },
  h('h2', null, reference),
  snippet.length > 0 ? h('p', null, snippet.map(({ text, match }) => match ? h('mark', null, text) : text)) : h('p.muted.clipped', null, fields),
  disclosure('Fields', h('pre', null, fields)));
