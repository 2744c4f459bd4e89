const [search, verdict, boundary, shown] = ["search", "verdict", "boundary", "shown"].map(
  (id) => document.getElementById(id),
);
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
    search.value = verdict.value = boundary.value = "";
    filter();
  }
  target.open = true;
  target.scrollIntoView();
}

document.querySelector("search").addEventListener("input", filter);
addEventListener("click", (event) => event.target.hash && reveal(event.target.hash));
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("beforeprint", () => {
  for (const scenario of document.querySelectorAll("details")) {
    scenario.open ||= !["pass", "unsupported"].includes(scenario.dataset.verdict);
  }
});
filter();
reveal(location.hash);
