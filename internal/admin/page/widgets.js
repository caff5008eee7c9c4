import { h } from './dom.js';
import { moment } from './format.js';

const icons = {
  good: 'M5 12.5l4.5 4.5L19 7.5',
  busy: 'M5 6l6 6-6 6M13 6l6 6-6 6',
  warn: 'M12 5v9M12 19v.01',
  bad: 'M6.5 6.5l11 11M17.5 6.5l-11 11',
  idle: 'M9 6v12M15 6v12',
  bin: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5',
};

export const icon = (name) => h('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': true }, h('path', { d: icons[name] }));

// A tone is good, busy, warn, bad or idle.
export const badge = (tone, label) => h(`span.badge.${tone}`, null, label);
export const notice = (tone, title, detail, ...actions) => h(`div.notice.${tone}`, { role: tone === 'bad' ? 'alert' : 'status' },
  h('div', null, h('strong', null, title), detail && h('p', null, detail)), actions);
export const empty = (title, hint) => h('div.card.empty', null, h('h2', null, title), h('p', null, hint));
export const loading = () => h('div.card.empty.loading', { role: 'status' }, 'Loading…');
export const time = (when) => h('time', { datetime: when, title: when }, moment(when));
export const heading = (title, hint, ...actions) => h('div.heading', null,
  h('div', null, h('h1', null, title), h('p', null, hint)), h('div.actions', null, actions));

// A button takes no second click until its action is done. It is never disabled
// outright, since it would lose the focus.
export function button(label, action, { disabled, ...attributes } = {}) {
  async function onclick({ currentTarget: element }) {
    if (disabled || element.ariaBusy) return;
    element.ariaBusy = 'true';
    try {
      await action();
    } catch (error) {
      toast(error.message, 'bad');
    } finally {
      element.ariaBusy = null;
    }
  }
  return h('button', { type: 'button', 'aria-disabled': disabled || null, onclick, ...attributes }, label);
}

export const checkbox = (label, checked, change, attributes) =>
  h('input', { type: 'checkbox', 'aria-label': label, checked: Boolean(checked), onchange: (e) => change(e.target.checked), ...attributes });

// An option is a text, or a value and a text.
export const select = (options, attributes) => h('select', attributes, options.map((option) => {
  const [value, label] = Array.isArray(option) ? option : [option, option];
  return h('option', { key: value, value: String(value) }, label);
}));

export const filterBox = (label, value, change) =>
  h('input', { type: 'search', 'aria-label': label, placeholder: label, spellcheck: 'false', value, oninput: (e) => change(e.target.value) });

export const matches = (words, ...texts) => texts.join('\n').toLowerCase().includes(words.trim().toLowerCase());

// A column is {title, class, head, cell}. On a phone each row becomes a card, whose
// cells are labelled with the titles. below gives what spans the table under a row.
export function table(label, columns, rows, key, below) {
  return h('div.card.table', null, h('table', { 'aria-label': label },
    h('thead', null, h('tr', null, columns.map((c) => h('th', { scope: 'col', class: c.class }, c.head ?? c.title)))),
    rows.map((row) => {
      const extra = below?.(row);
      return h('tbody', { key: key(row), 'data-row': key(row) },
        h('tr', null, columns.map((c) => h('td', { class: c.class, 'data-label': c.title }, c.cell(row)))),
        extra && h('tr.below', null, h('td', { colspan: columns.length }, extra)));
    })));
}

export const actionsColumn = (cell) => ({ class: 'buttons', head: h('span.unseen', null, 'Actions'), cell: (row) => h('div.actions', null, cell(row)) });

// pickColumn has a check box for each of the keys, which it adds to the set picked.
export function pickColumn(keys, picked, key, changed) {
  const pick = (some) => (on) => {
    for (const k of some) on ? picked.add(k) : picked.delete(k);
    changed();
  };
  const all = keys.every((k) => picked.has(k));
  return {
    class: 'pick',
    head: h('label', null, checkbox('Select all', all, pick(keys), { indeterminate: !all && picked.size > 0 }), h('span.narrow', null, 'Select all')),
    cell: (row) => checkbox(`Select ${key(row)}`, picked.has(key(row)), pick([key(row)])),
  };
}

export const selectionBanner = (count, ...actions) =>
  count > 0 && h('div.selection', null, h('strong', { role: 'status' }, `${count} selected`), h('div.actions', null, actions));

export const field = (label, control, hint) => h('label.field', { key: label }, label, control, hint && h('small', null, hint));
export const choice = (control, label, hint, attributes) => h('label.choice', attributes, control, h('span', null, label, hint && h('small', null, hint)));

// terms lists the pairs of a name and a text, without the empty ones.
export const terms = (pairs) => h('dl.terms', null, pairs.filter(([, text]) => text).map(([name, text]) => [h('dt', null, name), h('dd', null, text)]));

// The browser remembers whether it is open.
export const disclosure = (label, ...content) => h('details', null, h('summary', null, label), content);

export const sinkName = (name) => name || 'embedded index';

// A bad toast stays until it is clicked or replaced, so that it can be read.
export function toast(message, tone = 'good') {
  const element = document.createElement('button');
  Object.assign(element, { className: `toast ${tone}`, textContent: message, title: 'Dismiss', onclick: () => element.remove() });
  document.getElementById('toasts').replaceChildren(element);
  if (tone !== 'bad') setTimeout(() => element.remove(), 5000);
}
