const [kind, count, save] = ["kind", "count", "save"].map((id) => document.getElementById(id));
const ticked = () => [...document.querySelectorAll("input:checked")];
let unsaved = false;

function recount() {
  const total = ticked().length;
  count.value = `${total} ticked`;
  save.disabled = !total;
}

function filter() {
  for (const finding of document.querySelectorAll(".finding")) {
    finding.hidden = Boolean(kind.value) && finding.dataset.kind !== kind.value;
  }
  for (const post of document.querySelectorAll("article")) {
    post.hidden = !post.querySelector(".finding:not([hidden])");
  }
}

function download() {
  const lines = [save.dataset.header, ...ticked().map((box) => JSON.parse(box.dataset.line))];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  link.download = "kept.csv";
  link.click();
  unsaved = false;
}

kind.addEventListener("change", filter);
save.addEventListener("click", download);
document.addEventListener("change", (event) => {
  unsaved ||= event.target !== kind;
  recount();
});
addEventListener("pageshow", recount);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
