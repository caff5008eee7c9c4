import { h, render } from './dom.js';
import { button, notice, toast } from './widgets.js';

// dialog shows a modal form, and resolves to whether it was accepted. body is called with a
// function that draws it again. An error of submit is shown above the buttons, and the
// form stays as it was filled in. Without accept there is only a Close button, and
// Enter submits without closing.
export function dialog({ title, body, accept, submit, ready = () => true, danger, wide }) {
  const element = document.body.appendChild(document.createElement('dialog'));
  element.classList.toggle('wide', Boolean(wide));
  element.ariaLabel = title;
  let problem, busy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy || !ready()) return;
    [problem, busy] = [null, true];
    draw();
    try {
      await submit?.(Object.fromEntries(new FormData(event.target)));
      if (accept) element.close('accepted');
    } catch (error) {
      problem = error.message;
    }
    busy = false;
    if (element.open) draw();
    else if (problem) toast(problem, 'bad');
  }

  const draw = () => render(element, h('form', { onsubmit },
    h('h2', null, title),
    h('div.body', null, body(draw)),
    problem && notice('bad', 'That did not work', problem),
    h('div.actions', null,
      button(accept ? 'Cancel' : 'Close', () => element.close(), { autofocus: danger || !accept }),
      accept && h('button', { class: danger ? 'danger' : 'primary', 'aria-busy': busy || null, 'aria-disabled': !ready() || null }, accept))));

  draw();
  element.showModal();
  return new Promise((resolve) => {
    element.onclose = () => {
      element.remove();
      resolve(element.returnValue === 'accepted');
    };
  });
}

export const confirm = (title, consequence, accept, submit) =>
  dialog({ title, body: () => h('p', null, consequence), accept, submit, danger: true });
