import { SessionError } from './api.js';
import { render } from './dom.js';
import { button, loading, notice } from './widgets.js';

// A tab shows head(data) always, and body(data) once load() has given the data. While it is
// in view it is loaded again every few seconds, unless live() says no. enter is given the
// parameters of a link to it, and flag() what to show beside its title.
export function tab({ id, title, head, load, body, live = () => true, enter, flag }) {
  let problem, asked = 0, answered = 0;
  const self = {
    id, title, enter, flag,
    data: undefined,

    draw() {
      const section = document.getElementById(id);
      if (!section.hidden) {
        render(section, head(self.data),
          problem && notice('bad', 'This cannot be shown', problem, button('Try again', self.refresh)),
          self.data === undefined ? !problem && loading() : body(self.data));
      }
      dispatchEvent(new Event('drawn'));
    },

    // Only the answer to the latest question counts.
    async refresh() {
      const question = ++asked;
      let data;
      try {
        data = await load();
      } catch (error) {
        data = error;
      }
      if (question !== asked) return;
      answered = question;
      if (!(data instanceof Error)) [self.data, problem] = [data, null];
      else if (!(data instanceof SessionError)) [self.data, problem] = [undefined, data.message];
      self.draw();
    },

    poll: () => asked === answered && (self.data === undefined || live()) && self.refresh(),
  };
  return self;
}
