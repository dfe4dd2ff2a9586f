// Pieces that the drawings share. Text enters the page only as text nodes.

const maker =
  (create) =>
  (tag, attributes, ...children) => {
    const { onclick, ...rest } = attributes;
    const element = Object.assign(create(tag), { onclick });
    for (const name in rest) element.setAttribute(name, rest[name]);
    element.append(...children.flat().filter((child) => child != null && child !== false));
    return element;
  };
export const html = maker((tag) => document.createElement(tag));
export const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
export const $ = (selector) => document.querySelector(selector);

const colours = {};
export const colour = (name) =>
  (colours[name] ??= getComputedStyle(document.body).getPropertyValue(`--${name}`));

// Replace a box's children, and keep the keyboard's place among them.
export function refill(box, children) {
  const place = [...box.querySelectorAll("button")].indexOf(document.activeElement);
  box.replaceChildren(...children);
  box.querySelectorAll("button")[place]?.focus({ preventScroll: true });
}

// A path that lifts the pen at each null.
export function line(values, across, down) {
  let path = "";
  values.forEach((value, i) => {
    if (value === null) return;
    const pen = i && values[i - 1] !== null ? "L" : "M";
    path += `${pen}${across(i).toFixed(2)} ${down(value).toFixed(2)}`;
  });
  return path;
}

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
// toLocaleString takes a tenth of a second to start.
export const number = (value) => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// What is there is never shown as none, nor a part as the whole.
export function percent(value) {
  if (value == null) return "–";
  if (value > 0 && value < 0.1) return "<0.1%";
  return `${(value < 100 ? Math.min(value, 99.9) : 100).toFixed(1)}%`;
}

export function clock(seconds, decimals = 0) {
  const [whole, fraction] = (seconds + 1e-6).toFixed(6).split(".");
  const two = (value) => String(Math.floor(value) % 60).padStart(2, "0");
  const rest = decimals ? `.${fraction.slice(0, decimals)}` : "";
  return `${Math.floor(whole / 3600)}:${two(whole / 60)}:${two(whole)}${rest}`;
}

export const duration = (seconds) => (seconds < 60 ? `${seconds.toFixed(1)} s` : clock(seconds));

// Round times between two others, `most` or fewer.
export function ticks(start, end, most) {
  const steps = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];
  const step = steps.find((one) => (end - start) / one <= most + 1e-6) ?? 172800;
  const first = Math.ceil(Math.max(0, start) / step);
  return Array.from({ length: Math.floor(end / step) - first + 1 }, (_, i) => (first + i) * step);
}
