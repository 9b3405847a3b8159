// Starts the page: unlocks it, and then shows what the device's token is for.

import { customerScreen } from "./screens/customer-screen.js";
import { showHeader, staffScreens } from "./screens/header.js";
import { unlock } from "./screens/unlock.js";
import { session } from "./till/session.js";

showHeader();
await unlock();
if (session.device?.role === "screen") customerScreen();
else staffScreens();
