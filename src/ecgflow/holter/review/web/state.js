// What this tab shows, and its line to the server. Times are seconds from the recording's start.

export const address = new URLSearchParams(location.hash.slice(1));

export const state = {
  name: address.get("recording"),
  overview: null,
  overlays: {},
  strip: null,
  start: 0,
  width: 10,
  gain: 10,
  filtered: true,
  cursor: 0,
  // What an edit applies to: { group }, { times }, { stretch }, or null for the strip in view.
  target: null,
  // Where a selection of several beats began.
  anchor: null,
  // Where a stretch begins whose end is yet to be chosen.
  from: null,
  list: { name: "unsure", byTime: false, page: null, item: null },
};

const LOST =
  "The review's server has stopped, so nothing more can be saved. Earlier edits are safe. " +
  "Start ecgflow review again, and open the address that it prints.";

// The server's answer to a request that it understood but will not follow.
export class Refusal extends Error {}

export async function ask(route, parameters = {}, body = undefined) {
  const query = Object.entries({ name: state.name, ...parameters }).filter(([, v]) => v != null);
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(
    `api/${route}?${new URLSearchParams(query)}`,
    body && { ...post, body: JSON.stringify(body) },
  ).catch(() => null);
  if (!response || response.status === 403) throw new Error(LOST);
  if (response.ok) return response.json();
  if (response.status === 409) throw new Refusal((await response.json()).detail);
  throw new Error(`The server answered ${response.status}; see its terminal.`);
}

// This tab's own edits, which outlast a reload. Undo never reaches those of another tab.
export const own = {
  read: (stack) => JSON.parse(sessionStorage.getItem(`${stack}:${state.name}`) ?? "[]"),
  write: (stack, ids) => sessionStorage.setItem(`${stack}:${state.name}`, JSON.stringify(ids)),
};
