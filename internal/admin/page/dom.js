// A view describes its elements with h, and render changes only what differs from the
// last description. Focus, selection and scroll therefore outlast an update.
// Strings become text nodes: nothing here parses HTML.

const svgTags = new Set(['svg', 'path']);
const properties = new Set(['value', 'checked', 'indeterminate']);
const described = new WeakMap();

// h('td.number', {title: 'x'}, children). The attribute key tells siblings apart.
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split('.');
  const className = [...classes, attributes?.class].filter(Boolean).join(' ');
  return { tag, attributes: { ...attributes, class: className || null }, children };
}

export function render(parent, ...children) {
  const wanted = children.flat(Infinity)
    .map((child, at) => ({ child, key: `${child?.tag}:${child?.attributes?.key ?? `#${at}`}` }))
    .filter(({ child }) => child || child === 0);
  const keys = new Set(wanted.map(({ key }) => key));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = described.get(node)?.key;
    if (keys.has(key) && !kept.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const { child, key } of wanted) {
    const node = kept.get(key) ?? create(child.tag);
    kept.delete(key);
    if (child.tag) update(node, child);
    else if (node.textContent !== String(child)) node.textContent = child;
    described.set(node, { key, attributes: child.attributes });
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(tag) {
  if (!tag) return document.createTextNode('');
  return svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
}

function update(element, { attributes, children }) {
  render(element, children); // first, since a select's value must be among its options
  const before = described.get(element)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (name === 'key') continue;
    if (name.startsWith('on') || properties.has(name)) {
      if (element[name] !== value) element[name] = value;
    } else if (value !== before[name]) {
      if (name.startsWith('aria-') ? value == null : !value && value !== 0) element.removeAttribute(name);
      else element.setAttribute(name, value === true && !name.startsWith('aria-') ? '' : value);
    }
  }
}
