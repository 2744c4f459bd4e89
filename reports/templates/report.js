// The view is in the address: `#ID` for a target alone, or `#verdict=fail&search=…&open=ID`.
const [search, verdict, boundary, cases, shown] = ["search", "verdict", "boundary", "cases", "shown"].map(
  (id) => document.getElementById(id),
);
const boxes = [search, verdict, boundary];
const sections = [...document.querySelectorAll(".requirement")];
const searchable = new WeakMap();
const groupsOf = (scenario) => scenario.dataset.cases.split(" ");

function textOf(scenario) {
  if (!searchable.has(scenario)) {
    const section = scenario.parentElement;
    const problems = groupsOf(scenario).map((id) => id && document.getElementById(id)?.querySelector("h3"));
    const parts = [section.querySelector("h3"), section.querySelector("header"), scenario, ...problems];
    const text = parts.map((part) => part?.textContent ?? "").join(" ");
    searchable.set(scenario, `${scenario.id} ${text}`.toLowerCase());
  }
  return searchable.get(scenario);
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isFiltered = cases.checked || boxes.some((box) => box.value);
  let count = 0;
  for (const section of sections) {
    const before = count;
    for (const scenario of section.querySelectorAll("details")) {
      scenario.hidden = !(
        ["", scenario.dataset.verdict].includes(verdict.value) &&
        ["", section.dataset.boundary].includes(boundary.value) &&
        (!cases.checked || groupsOf(scenario).includes(cases.value)) &&
        words.every((word) => textOf(scenario).includes(word))
      );
      count += !scenario.hidden;
    }
    section.hidden = isFiltered && count === before;
  }
  cases.parentElement.hidden = !cases.checked;
  shown.value = `${count} shown`;
}

function viewIn(hash) {
  return new URLSearchParams(hash.includes("=") ? hash.slice(1) : { open: hash.slice(1) });
}

function applyFilters(view) {
  for (const box of boxes) box.value = view.get(box.id) ?? "";
  cases.checked = view.has("cases");
  cases.value = view.get("cases") ?? "";
  filter();
}

function addressWith(open) {
  const view = new URLSearchParams(boxes.filter((box) => box.value).map((box) => [box.id, box.value]));
  if (cases.checked) view.set("cases", cases.value);
  if (!view.size) return `#${open}`;
  if (open) view.set("open", open);
  return `#${view}`;
}

function show(view) {
  applyFilters(view);
  const wanted = view.get("open") ?? "every-scenario";
  const target = document.getElementById(wanted);
  if (!target) return;
  // A link must reach its target even when a filter hides it.
  if (target.closest("[hidden]")) applyFilters(new URLSearchParams());
  const details = target.matches(".problems > li") ? target.querySelector("details") : target;
  details.open = true;
  target.scrollIntoView();
  (target.querySelector(":scope > summary") ?? target).focus({ preventScroll: true });
}

// What the address cannot hold, the entry of the history does: all that is open, the place and the focus.
function remember(open = viewIn(location.hash).get("open") ?? "") {
  const opened = [...document.querySelectorAll("details[open]")].map((details) => details.id);
  const focus = [...document.links].indexOf(document.activeElement);
  history.replaceState({ opened, top: scrollY, focus }, "", addressWith(open));
}

function restore() {
  const place = history.state;
  if (!place) return show(viewIn(location.hash));
  applyFilters(viewIn(location.hash));
  for (const details of document.querySelectorAll("details")) details.open = place.opened.includes(details.id);
  scrollTo(0, place.top);
  document.links[place.focus]?.focus({ preventScroll: true });
}

document.querySelector("search").addEventListener("input", () => {
  filter();
  remember("");
});
addEventListener("click", (event) => {
  const details = event.target.closest("summary")?.parentElement;
  // The browser opens it only after this event.
  if (details) return setTimeout(() => remember(details.open ? (details.closest(".problems > li") ?? details).id : ""));
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  remember();
  if (!link.getAttribute("href").startsWith("#")) return;
  event.preventDefault();
  history.pushState(null, "", link.hash);
  show(viewIn(link.hash));
  remember();
});
addEventListener("scrollend", () => remember());
addEventListener("popstate", restore);
addEventListener("pageshow", restore);
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll(".problems details")) details.open = true;
});
addEventListener("afterprint", restore);
history.scrollRestoration = "manual";
