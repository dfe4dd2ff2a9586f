// A's nearest neighbours, and the walk through the misclassified examples.

function classesOf(example) {
  const [truth, called] = ["true_class", "predicted_class"].map(
    (name) => columns.get(name)?.[example],
  );
  if (isWrong(example)) return `${truth} called ${called}`;
  return (
    truth ??
    called ??
    columns.get(about.glyphs ?? about.facets[0]?.[0])?.[example] ??
    names[example]
  );
}

watch(["a"], () =>
  byId("neighbours").replaceChildren(
    ...neighboursOf(state.a).map(([other, distance]) => {
      const button = html(
        "button",
        { title: names[other], value: other },
        thumbnail(other),
        html("b", {}, classesOf(other)),
        html("small", {}, brief(distance)),
      );
      button.addEventListener("click", () => update({ b: other }));
      return button;
    }),
  ),
);

watch(["a", "b"], () => {
  for (const button of byId("neighbours").children)
    button.ariaPressed = Number(button.value) === state.b;
});

function stepThroughErrors(direction) {
  const errors = shown.filter(isWrong);
  if (!errors.length) return;
  const a =
    direction > 0
      ? (errors.find((example) => example > state.a) ?? errors[0])
      : (errors.findLast((example) => example < state.a) ?? errors.at(-1));
  update({ a, b: neighboursOf(a)[0][0] });
  bringIntoView(a);
}

if (facets.has("error")) {
  byId("next-error").addEventListener("click", () => stepThroughErrors(1));
  byId("previous-error").addEventListener("click", () => stepThroughErrors(-1));
  addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
    const direction = { n: 1, p: -1 }[key.toLowerCase()];
    if (direction && !(ctrlKey || metaKey || altKey || target.matches("select"))) {
      stepThroughErrors(direction);
    }
  });
  watch(["a", "filters", "region"], () => {
    const errors = shown.filter(isWrong);
    const place = errors.indexOf(state.a) + 1;
    byId("error-place").value = (place ? `${place} of ` : "") + counted(errors.length, "error");
    for (const button of byId("errors").querySelectorAll("button"))
      button.disabled = !errors.length;
  });
}
