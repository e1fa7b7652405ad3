// A search of a large run comes back before its page is full. This goes on with it until the page is.

import { complain, fetchPage } from "./api.js";

try {
  for (let rest; (rest = document.querySelector("#more[data-unfinished]")); ) {
    const page = await fetchPage(rest.dataset.unfinished);
    const list = document.getElementById("found");
    list.append(...page.getElementById("found").children);
    const more = page.getElementById("more");
    if (list.children.length >= list.dataset.size) delete more.dataset.unfinished;
    rest.replaceWith(more);
  }
} catch (error) {
  complain(error);
}
