// The tour. It leaves the page usable, so that each step can be tried at once.
const guide = byId("guide");
const guideSteps = [...guide.querySelectorAll("section")];
let guideStep = 0;

function outline(id) {
  document.querySelector(".explained")?.classList.remove("explained");
  byId(id)?.classList.add("explained");
  byId(id)?.scrollIntoView({ block: "nearest" });
}

function showStep(step) {
  if (step === guideSteps.length) return guide.close();
  guideStep = Math.max(step, 0);
  guideSteps.forEach((section, i) => {
    section.hidden = i !== guideStep;
  });
  byId("guide-place").value = `${guideStep + 1} of ${guideSteps.length}`;
  byId("guide-next").textContent = guideStep + 1 < guideSteps.length ? "Next" : "Done";
  outline(guideSteps[guideStep].dataset.shows);
}

byId("open-guide").addEventListener("click", () => {
  showStep(0);
  guide.show();
});
byId("guide-next").addEventListener("click", () => showStep(guideStep + 1));
byId("guide-back").addEventListener("click", () => showStep(guideStep - 1));
byId("guide-close").addEventListener("click", () => guide.close());
guide.addEventListener("close", () => outline(null));
addEventListener("keydown", ({ key }) => key === "Escape" && guide.close());
