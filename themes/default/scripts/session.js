// The index of a session keeps its opened lists open. The browser then restores the scroll position by itself.

import { getOpenDetails, setOpenDetails } from "./open-details.js";

if (history.state) setOpenDetails(document, history.state);
addEventListener("toggle", () => history.replaceState(getOpenDetails(document), ""), true);
