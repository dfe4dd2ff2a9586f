// The choosers, filters, legend and sliders.
const MOST_IN_LEGEND = 35;
const SWEEP_MILLISECONDS = 70;

for (const [embedding, title] of about.embeddings) {
  const radio = html("input", { type: "radio", name: "embedding", value: embedding });
  radio.addEventListener("change", () => update({ embedding, view: WHOLE_VIEW }));
  watch(["embedding"], () => {
    radio.checked = state.embedding === embedding;
  });
  byId("embeddings").append(html("label", {}, radio, title));
}

for (const { name, title, values } of facets.values()) {
  byId("colour").append(new Option(title, name));
  const select = html(
    "select",
    { id: `filter-${name}`, "aria-label": `Filter by ${title.toLowerCase()}` },
    new Option(`${title}: all`),
    values.map((value) => new Option(value)),
  );
  select.addEventListener("change", () => setFilter(name, values[select.selectedIndex - 1]));
  watch(["filters"], () => {
    select.selectedIndex = values.indexOf(state.filters[name]) + 1;
    select.classList.toggle("chosen", name in state.filters);
  });
  byId("show-all").before(select);
}

byId("colour").parentElement.hidden = !facets.size;
byId("colour").addEventListener("change", ({ target }) => update({ colour: target.value }));
watch(["colour"], () => {
  byId("colour").value = state.colour;
});

byId("show-all").addEventListener("click", () => update({ filters: {}, region: null }));
watch(["filters", "region"], () => {
  byId("show-all").disabled = !state.region && !Object.keys(state.filters).length;
});

watch(["colour"], () => {
  const facet = facets.get(state.colour);
  if (!facet) return;
  const entries = facet.values.slice(0, MOST_IN_LEGEND).map((value, code) => {
    const { colour, shape } = markerOf(facet, code);
    const swatch = svg(
      "svg",
      { class: "swatch", viewBox: "-1.3 -1.3 2.6 2.6" },
      svg("path", { d: about.glyphs ? SHAPES[0] : shape, fill: colour }),
    );
    const button = html("button", {}, swatch, html("span", {}, value), html("small", {}));
    button.addEventListener("click", () =>
      setFilter(facet.name, state.filters[facet.name] === value ? undefined : value),
    );
    return button;
  });
  const rest = facet.values.length - entries.length;
  byId("legend").replaceChildren(...entries, rest ? `and ${rest} more` : "");
});

// Apart from the above, so that a pressed entry keeps the keyboard's focus.
watch(["colour", "filters", "region"], () => {
  const facet = facets.get(state.colour);
  const members = Map.groupBy(shown, (example) => facet?.codes[example]);
  [...byId("legend").children].forEach((button, code) => {
    button.ariaPressed = state.filters[facet.name] === facet.values[code];
    button.lastChild.textContent = (members.get(code)?.length ?? 0).toLocaleString("en");
  });
});

function slider(key, describe, follow = () => ({})) {
  const input = byId(key);
  input.addEventListener("input", () =>
    update({ [key]: input.valueAsNumber, ...follow(input.valueAsNumber) }),
  );
  watch([key, "a", "b"], () => {
    input.value = state[key];
    input.ariaValueText = document.querySelector(`output[for=${key}]`).value = describe(state[key]);
  });
}

const asDifference = (percent) => brief((comparison.widest * percent) / 100);
slider("level", () => currentLevel().toFixed(2));
slider("persistence", (value) => value.toFixed(3));
slider("low", asDifference, (low) => ({ high: Math.max(low, state.high) }));
slider("high", asDifference, (high) => ({ low: Math.min(high, state.low) }));

let sweeper = null;

function stopSweep() {
  clearInterval(sweeper);
  sweeper = null;
  byId("sweep").ariaPressed = false;
}

byId("level").addEventListener("input", stopSweep);
byId("sweep").addEventListener("click", () => {
  if (sweeper) return stopSweep();
  byId("sweep").ariaPressed = true;
  update({ level: 0 });
  sweeper = setInterval(
    () => (state.level < about.topLevel ? update({ level: state.level + 1 }) : stopSweep()),
    SWEEP_MILLISECONDS,
  );
});
