// Commands run one after another, so that quick keys apply to what the keys before them chose.

import { $ } from "./draw.js";
import { Refusal } from "./state.js";

let last = Promise.resolve();
export let waiting = 0;

export function inTurn(command) {
  document.body.ariaBusy = Boolean(++waiting);
  last = last
    .then(() => say(""))
    .then(command)
    .catch(complain)
    .finally(() => (document.body.ariaBusy = Boolean(--waiting)));
}

export function say(message, refused = false) {
  Object.assign($("#status"), { textContent: message, className: refused ? "refused" : "" });
}

export function warn(message) {
  Object.assign($("#problem"), { textContent: message, hidden: !message });
}

export function complain(error) {
  if (error instanceof Refusal && !$("#review").hidden) return say(error.message, true);
  warn(error.message);
}
