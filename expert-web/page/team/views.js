// The views beside the queue. They are fetched when one is first needed, which keeps a first visit small.

import { changed } from "../state.js";
import { mountLead } from "./lead.js";
import { mountReviews } from "./reviews.js";
import { mountSaved } from "./saved-answers.js";

export { saveFrom } from "./saved-answers.js";

mountLead();
mountReviews();
mountSaved();
changed();
