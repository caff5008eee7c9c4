import { get, named } from './api.js';
import { dialog } from './dialog.js';
import { h } from './dom.js';
import { badge, empty, loading, notice } from './widgets.js';

const limit = 5;

// preview shows a dry run of a task's first events, or of one reference.
export function preview(task) {
  let result, redraw, asked = 0;

  async function load(reference) {
    const question = ++asked;
    const answer = await get(named('tasks', task, 'preview'), { limit, reference }).then(steps, (error) => notice('bad', 'There is no preview', error.message));
    if (question !== asked) return;
    result = answer;
    redraw();
  }

  load('');
  return dialog({
    title: `Preview of ${task}`,
    wide: true,
    submit: ({ reference }) => void load(reference.trim()),
    body(draw) {
      redraw = draw;
      return [
        h('p.muted', null, `The next ${limit} events, as they would be delivered. Nothing is sent or deleted.`),
        h('input', { name: 'reference', 'aria-label': 'Reference', placeholder: 'Or a reference, then Enter', autocomplete: 'off' }),
        result ?? loading(),
      ];
    },
  });
}

function steps({ lines, more }) {
  if (lines.length === 0) return empty('No event is waiting', 'Pause the task to let some gather. A sync task can also show any document by its reference.');
  return h('div.stack', null, lines.map(step), more && h('p.muted', null, 'The rest is too large to show.'));
}

function step(line) {
  const [label, text] = line.dead_letter ? [badge('bad', 'dead letter'), line.dead_letter]
    : line.delete ? [badge('idle', 'in the database'), line.text]
      : [badge('busy', line.op), line.fields_text ?? line.text];
  return h('div.hit', null, h('h3', null, label, ' ', line.reference), h('pre', null, text.trim()));
}
