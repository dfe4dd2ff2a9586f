// Everything now watches the state, so setting all of it draws the page.
addEventListener("hashchange", () => update(readAddress()));
update(readAddress());
document.body.removeAttribute("aria-busy");
