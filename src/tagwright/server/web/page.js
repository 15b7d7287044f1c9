const [form, box, outcome, address, user, model, token, media, file, preview] = [
  "post", "tags", "outcome", "address", "user", "model", "token", "media", "file", "preview",
].map((id) => document.getElementById(id));

function tellTheBox() {
  box.token = token.value.trim(); // A property, so that it is in no attribute.
  box.setAttribute("user", user.value);
  box.setAttribute("model", model.value);
}

/** The link that the server prints ends in #token=…, which must not stay in the address bar or the tab's history. */
function takeTheLinksToken() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) history.replaceState(null, "", location.pathname + location.search);
  token.value = linked ?? token.value;
  try {
    // Kept until the tab closes, so that a reload needs no link.
    if (linked) sessionStorage.setItem("token", linked);
    token.value ||= sessionStorage.getItem("token") ?? "";
  } catch {
    // The browser blocks storage.
  }
  tellTheBox();
}

function report(message, failed = false) {
  outcome.textContent = message;
  outcome.classList.toggle("failed", failed);
}

async function save(event) {
  event.preventDefault();
  try {
    const sent = await box.sendFeedback();
    const saved = file.files.length ? "Saved without the file, which the model does not learn from." : "Saved and learned.";
    report(sent ? saved : "Add or reject a tag first.");
  } catch (error) {
    report(`Not saved: ${error.message}`, true);
  }
}

function show(chosen) {
  URL.revokeObjectURL(preview.firstChild?.src ?? "");
  const kind = { image: "img", video: "video", audio: "audio" }[chosen?.type.split("/")[0]];
  const shown = kind && Object.assign(document.createElement(kind), { alt: "", controls: true });
  preview.replaceChildren(shown ?? "");
  if (!shown) return;
  shown.addEventListener("error", () => (shown.hidden = true)); // The server reads formats that no browser shows.
  shown.src = URL.createObjectURL(chosen);
}

function dragged(event) {
  if (media.hidden || !event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  media.classList.toggle("awaiting", event.type === "dragover");
  if (event.type !== "drop") return;
  const first = new DataTransfer();
  first.items.add(event.dataTransfer.files[0]);
  file.files = first.files;
  file.dispatchEvent(new Event("input", { bubbles: true }));
}

for (const kind of ["dragover", "dragleave", "drop"]) document.addEventListener(kind, dragged);
file.addEventListener("input", () => show(file.files[0]));
form.addEventListener("reset", () => show());
for (const field of [user, model, token]) field.addEventListener("input", tellTheBox);
for (const kind of ["input", "change"]) form.addEventListener(kind, () => report(""));
form.addEventListener("submit", save);
form.addEventListener("reset", () => report(""));
address.textContent = new URL("tagwright.js", location.href);
addEventListener("hashchange", takeTheLinksToken);
takeTheLinksToken();
