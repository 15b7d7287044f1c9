const [form, box, outcome, address, user, model, token] = [
  "post", "tags", "outcome", "address", "user", "model", "token",
].map((id) => document.getElementById(id));

function tellTheBox() {
  box.token = token.value.trim(); // A property, so that it is in no attribute, address or storage.
  box.setAttribute("user", user.value);
  box.setAttribute("model", model.value);
}

function report(message, failed = false) {
  outcome.textContent = message;
  outcome.classList.toggle("failed", failed);
}

async function save(event) {
  event.preventDefault();
  try {
    const sent = await box.sendFeedback();
    report(sent ? "Saved and learned." : "Add or reject a tag first.");
  } catch (error) {
    report(`Not saved: ${error.message}`, true);
  }
}

for (const field of [user, model, token]) field.addEventListener("input", tellTheBox);
for (const kind of ["input", "change"]) form.addEventListener(kind, () => report(""));
form.addEventListener("submit", save);
form.addEventListener("reset", () => report(""));
address.textContent = new URL("tagwright.js", location.href);
tellTheBox();
