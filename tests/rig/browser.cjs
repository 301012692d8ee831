// Opens a dashboard as a person would, and prints what happened as JSON: node browser.cjs CHROMIUM PAGE_URL
const { chromium } = require("playwright-core");
const axe = require("axe-core");

const [executablePath, url] = process.argv.slice(2);

async function look(browser, width, colorScheme) {
  const page = await browser.newPage({ viewport: { width, height: 800 }, colorScheme });
  const seen = { requests: [], complaints: [] };
  page.on("request", (request) => request.url().split("#")[0] === url || seen.requests.push(request.url()));
  page.on("console", (message) => seen.complaints.push(message.text()));
  page.on("dialog", (dialog) => seen.complaints.push(dialog.message()) && dialog.dismiss());
  const stories = () => page.locator(".told:visible").allInnerTexts();
  const overflow = () => page.evaluate("document.documentElement.scrollWidth - innerWidth");

  await page.goto(url);
  seen.background = await page.evaluate("getComputedStyle(document.body).backgroundColor");
  seen.storiesAtFirst = await stories();
  seen.todayInView = await page.locator(".today").evaluate((day) => day.getBoundingClientRect().right <= innerWidth);
  seen.overflow = await overflow();

  await page.locator(".grid a.failed").click();
  seen.storiesAfterClick = await stories();
  seen.overflow += await overflow();
  await page.getByRole("link", { name: "Back to the grid" }).click();
  await page.locator(".grid a.ran").first().press("Enter");
  seen.storiesAfterEnter = await stories();

  const runs = () => page.locator(".run:visible").count();
  seen.runs = [await runs()];
  await page.getByRole("checkbox").check();
  seen.runs.push(await runs());
  await page.getByRole("checkbox").uncheck();

  await page.locator(".grid a.failed").click();
  seen.scripts = await page.locator("script, img, iframe").count();
  seen.links = await page.evaluate("[...document.links].map((a) => a.getAttribute('href')).filter((to) => to[0] != '#')");
  seen.deadLinks = await page.evaluate(
    "[...document.links].filter((a) => a.hash && !document.getElementById(a.hash.slice(1))).map((a) => a.hash)",
  );
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ preload: false })");
  seen.barriers = violations.map((rule) => `${rule.id}: ${rule.nodes[0].html}`);

  // Were markup ever to get in, the page's own policy has to stop it.
  const before = [seen.requests.slice(), seen.complaints.slice()];
  seen.policyHolds = await page.evaluate(() => {
    document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = true" }));
    return !window.ran;
  });
  await page.close();
  return { ...seen, requests: before[0], complaints: before[1] };
}

(async () => {
  const browser = await chromium.launch({ executablePath });
  try {
    console.log(JSON.stringify([await look(browser, 1200, "light"), await look(browser, 375, "dark")]));
  } finally {
    await browser.close();
  }
})();
