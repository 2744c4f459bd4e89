// The table scrolls by itself, so the browser would not bring a reader back to the row that they left.
const differences = document.getElementById("differences");
const choosers = ["first", "second"].map((id) => document.getElementById(id));

function showChosen() {
  const chosen = choosers.map((chooser) => chooser.value);
  const isShown = (number) => chosen.includes("") || chosen.includes(String(number));
  document.querySelector(".matrix").classList.toggle("pair", !chosen.includes(""));
  for (const row of document.querySelectorAll("[data-host]")) row.hidden = !isShown(row.dataset.host);
  for (const table of document.querySelectorAll(".hosts")) table.hidden = !table.querySelector("tbody tr:not([hidden])");
  for (const cell of document.querySelectorAll(".matrix tr > :not(:first-child)")) cell.hidden = !isShown(cell.cellIndex);
  for (const row of document.querySelectorAll("#requirements tr")) {
    const has = (standing) => row.querySelector(`td:not([hidden]) [data-standing="${standing}"]`);
    row.classList.toggle("alike", !(has("passed") && has("failed")));
  }
}

function restore() {
  const view = new URLSearchParams(location.search);
  differences.checked = view.has("differences");
  for (const chooser of choosers) chooser.value = view.get(chooser.id) ?? "";
  showChosen();
  const row = document.getElementById(location.hash.slice(1));
  if (!row) return;
  document.querySelector(".wide").scrollIntoView();
  row.scrollIntoView({ block: "nearest" });
  (row.querySelectorAll("a")[history.state?.column ?? 0] ?? row).focus();
}

addEventListener("input", () => {
  const view = new URLSearchParams(choosers.filter((chooser) => chooser.value).map((chooser) => [chooser.id, chooser.value]));
  if (differences.checked) view.set("differences", "");
  history.replaceState(history.state, "", `?${view}${location.hash}`);
  showChosen();
});
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  const row = link?.closest("tr[id]");
  if (row) history.replaceState({ column: [...row.querySelectorAll("a")].indexOf(link) }, "", `#${row.id}`);
});
addEventListener("pageshow", restore);
