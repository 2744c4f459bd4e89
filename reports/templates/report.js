const [search, verdict, boundary, shown] = ["search", "verdict", "boundary", "shown"].map(
  (id) => document.getElementById(id),
);
const boxes = [search, verdict, boundary];
const sections = [...document.querySelectorAll(".requirement")];
const searchable = new WeakMap();

function textOf(scenario) {
  if (!searchable.has(scenario)) {
    const requirement = scenario.parentElement.querySelector("header").textContent;
    searchable.set(scenario, `${scenario.id} ${requirement} ${scenario.textContent}`.toLowerCase());
  }
  return searchable.get(scenario);
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  let count = 0;
  for (const section of sections) {
    const before = count;
    for (const scenario of section.querySelectorAll("details")) {
      scenario.hidden = !(
        ["", scenario.dataset.verdict].includes(verdict.value) &&
        ["", section.dataset.boundary].includes(boundary.value) &&
        words.every((word) => textOf(scenario).includes(word))
      );
      count += !scenario.hidden;
    }
    section.hidden = count === before;
  }
  shown.value = `${count} shown`;
}

// A link must reach its target even when a filter hides it.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    for (const box of boxes) box.value = "";
    filter();
  }
  target.open = true;
  target.scrollIntoView();
  (target.querySelector(":scope > summary") ?? target).focus({ preventScroll: true });
}

// A browser restores the boxes but not the list, and a position that a filter has since moved.
// So each entry of the history holds the whole view.
function remember() {
  const open = [...document.querySelectorAll("details[open]")].map((scenario) => scenario.id);
  history.replaceState({ values: boxes.map((box) => box.value), open, top: scrollY }, "");
}

function restore() {
  const view = history.state;
  if (view) boxes.forEach((box, place) => (box.value = view.values[place]));
  filter();
  if (!view) return reveal(location.hash);
  for (const scenario of document.querySelectorAll("details")) {
    scenario.open = view.open.includes(scenario.id);
  }
  scrollTo(0, view.top);
}

document.querySelector("search").addEventListener("input", () => {
  filter();
  remember();
});
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  remember();
  if (!link.getAttribute("href").startsWith("#")) return;
  event.preventDefault();
  history.pushState(null, "", link.hash);
  reveal(link.hash);
  remember();
});
addEventListener("scrollend", remember);
addEventListener("popstate", restore);
addEventListener("pageshow", restore);
history.scrollRestoration = "manual";
