/**
 * Creates an element. An attribute that is a function becomes an event listener. Strings among the children
 * become text nodes, so nothing that a user wrote is ever read as markup.
 */
function element(name, attributes = {}, ...children) {
  const node = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else node.setAttribute(key, value);
  }
  node.append(...children);
  return node;
}

function button(className, label, click, ...children) {
  return element("button", { type: "button", class: className, "aria-label": label, click }, ...children);
}

function sameTag(one, other) {
  const key = (tag) => tag.trim().normalize().toLowerCase();
  return key(one) === key(other);
}
