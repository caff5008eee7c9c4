import { h } from './dom.js';
import { duration, rate } from './format.js';

const height = 100;

// The drawing is stretched to its box, so labels stay outside it.
function area(values, top, attributes) {
  const right = values.length - 1;
  const line = `M${values.map((value, x) => `${x} ${(height - value / top * height).toFixed(1)}`).join('L')}`;
  return h('svg.area', { viewBox: `0 0 ${right} ${height}`, preserveAspectRatio: 'none', ...attributes },
    h('path.fill', { d: `${line}V${height}H0Z` }), h('path.line', { d: line }));
}

export function sparkline(values) {
  const peak = Math.max(...values);
  return area(values, peak || 1, { class: peak === 0 && 'flat', 'aria-hidden': true });
}

// chart draws rates, oldest first, that are step seconds apart.
export function chart(rates, step) {
  const peak = Math.max(...rates), span = rates.length * step;
  const unit = 10 ** Math.floor(Math.log10(peak || 1));
  const top = unit * [1, 2, 4, 6, 8, 10].find((n) => n * unit >= peak);
  return h('div.chart', { role: 'img', 'aria-label': `Events a second in the last ${duration(span)}. The peak is ${rate(peak)}.` },
    h('div.y', null, [top, top / 2, 0].map((value) => h('span', null, rate(value)))),
    area(rates, top),
    h('div.x', null, [`${duration(span)} ago`, `${duration(span / 2)} ago`, 'now'].map((label) => h('span', null, label))));
}
