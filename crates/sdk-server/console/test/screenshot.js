// Takes the README's picture: screenshot.js FILE [light|dark] [WIDTH]

import { launchBrowser } from "./rig.js";
import { playScene } from "./scene.js";

const [path, colorScheme = "light", width = "1360"] = process.argv.slice(2);
const browser = await launchBrowser();
const cleanUps = [() => browser.close()];
try {
  const scope = { after: (cleanUp) => cleanUps.unshift(cleanUp) };
  const viewport = { width: Number(width), height: 740 };
  const page = await playScene(scope, browser, { colorScheme, viewport, deviceScaleFactor: 1.5 });
  await page.mouse.move(0, 0);
  await page.screenshot({ path, fullPage: true });
} finally {
  for (const cleanUp of cleanUps) await cleanUp();
}
