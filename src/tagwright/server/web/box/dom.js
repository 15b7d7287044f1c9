/** Strings among the children become text nodes, so nothing that a user wrote is ever read as markup. */
function element(name, attributes = {}, ...children) {
  const made = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(key, value);
    else made.setAttribute(key, value);
  }
  made.append(...children);
  return made;
}

function button(kind, label, click, ...children) {
  return element("button", { type: "button", class: kind, "aria-label": label, click }, ...children);
}

function sameTag(one, other) {
  const key = (tag) => tag.trim().normalize().toLowerCase();
  return key(one) === key(other);
}
