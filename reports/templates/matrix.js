// The table scrolls by itself, so the browser would not bring a reader back to the row that they left.
const differences = document.getElementById("differences");

function restore() {
  differences.checked = new URLSearchParams(location.search).has("differences");
  const row = document.getElementById(location.hash.slice(1));
  if (!row) return;
  document.querySelector(".wide").scrollIntoView();
  row.scrollIntoView({ block: "nearest" });
  (row.querySelectorAll("a")[history.state?.column ?? 0] ?? row).focus();
}

differences.addEventListener("input", () => {
  history.replaceState(history.state, "", `?${differences.checked ? "differences" : ""}${location.hash}`);
});
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  const row = link?.closest("tr[id]");
  if (row) history.replaceState({ column: [...row.querySelectorAll("a")].indexOf(link) }, "", `#${row.id}`);
});
addEventListener("pageshow", restore);
