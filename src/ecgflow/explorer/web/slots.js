// The two cards that show A and B.

function chipsOf(example) {
  return [...facets.values()]
    .filter(({ name }) => name !== "error")
    .map(({ name, title }) => {
      const wrong = name === "predicted_class" && isWrong(example);
      return html(
        "span",
        { class: wrong ? "chip wrong" : "chip" },
        `${title} `,
        html("b", {}, columns.get(name)[example]),
        wrong ? ", wrongly" : "",
      );
    });
}

for (const slot of ["a", "b"]) {
  const card = byId(`slot-${slot}`);
  const chooser = card.querySelector("input");
  chooser.addEventListener("change", () => update({ slot }));
  watch(["slot"], () => {
    chooser.checked = state.slot === slot;
  });

  watch([slot], () => {
    card.querySelector("h2").textContent = names[state[slot]];
    card.querySelector(".chips").replaceChildren(...chipsOf(state[slot]));
  });
  watch(["a", "b", "level", "persistence", "low", "high"], () =>
    card.querySelector(".views").replaceChildren(...views(state[slot])),
  );

  card.addEventListener("pointerover", ({ target }) => {
    const key = target.closest(".feature")?.dataset.key;
    for (const feature of card.querySelectorAll(".feature")) {
      feature.classList.toggle("lit", feature.dataset.key === key);
    }
  });
}

watch(["slot"], () => {
  for (const [kind, slot] of [
    ["active", state.slot],
    ["other", otherSlot()],
  ]) {
    for (const name of document.querySelectorAll(`.${kind}-slot`))
      name.textContent = slot.toUpperCase();
  }
});
