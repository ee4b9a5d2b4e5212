import { enableOverview } from "./overview.js";

enableOverview();
