/** An explanation, for a person to read. */
function reasons(why) {
  const marked = (texts) => texts.flatMap((text) => [element("mark", { dir: "auto" }, text), " "]);
  const uses = (habit) => [`on ${habit.uses} earlier post${habit.uses === 1 ? "" : "s"}`];
  const similar = (post) => (post.id ? `#${post.id}` : `row ${post.row}`);
  const rows = [
    why?.words.length && ["Words", marked(why.words.map((each) => each.word))],
    why?.words.length && ["Without them", [`it would score ${why.score_without_words.toFixed(2)}`]],
    why?.known.length && ["Your tags", marked(why.known.map((each) => each.tag))],
    why?.user && ["Your habit", uses(why.user)],
    why?.item && ["This item", uses(why.item)],
    why?.similar_posts.length && ["Similar posts", [why.similar_posts.map(similar).join(", ")]],
  ].filter(Boolean);
  if (!rows.length) return "No one word or tag of this post decides it.";
  return element("dl", {}, ...rows.flatMap(([name, parts]) => [element("dt", {}, name), element("dd", {}, ...parts)]));
}
