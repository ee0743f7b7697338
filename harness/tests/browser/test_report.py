"""Opens reports in headless Chromium, and uses them as a reader would.

FOLLOWBY names the command. If SCREENSHOTS names a folder, each view is also saved there, light and dark.
"""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

SETTLEMENT = Path(__file__).resolve().parents[3] / "examples" / "settlement"
VIEWS = ["overview", "causes", "playback"]
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage"]


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        raise RuntimeError(f"{names[0]} is not on the PATH")
    return found


class ReportTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium", "chromium-browser", "google-chrome")
        flags = ["headless", "no-first-run", "hide-scrollbars"] + [f"disable-{feature}" for feature in QUIET]
        for flag in flags + (["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        cls.browser = webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        self.resize(1440, 900)

    def tearDown(self):
        # A script's error shows here, and so does any request, since the page's policy refuses it.
        self.assertEqual(self.browser.get_log("browser"), [])

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, theme):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def open(self, name, *arguments, status=0):
        self.name, self.page = name, self.folder / f"{name}.html"
        command = [os.environ["FOLLOWBY"], *arguments, "--report", self.page]
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        self.browser.get("about:blank")
        self.browser.get(self.page.as_uri())

    def simulate(self, scenario, status):
        self.open(scenario, "simulate", SETTLEMENT / "model.epl", SETTLEMENT / f"{scenario}.jsonl", status=status)

    def replay(self, name, rules, events, *options, status=0):
        (self.folder / "rules.epl").write_text(rules, encoding="utf-8")
        (self.folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        self.open(name, "run", self.folder / "rules.epl", self.folder / "events.jsonl", *options, status=status)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)"
        return self.browser.execute_script(script, selector)

    def wait(self, condition):
        WebDriverWait(self.browser, 30, poll_frequency=0.05).until(lambda _: condition())

    def view(self, name):
        self.find(f"nav a[href='#{name}']").click()
        self.wait(self.find(f"#{name}-view").is_displayed)

    def follow(self, link):
        target = link.get_dom_attribute("href")
        link.click()
        self.wait(lambda: self.texts(f"#scene [aria-current][href='{target}']"))

    def search(self, words):
        box = self.find("#search")
        box.send_keys(Keys.CONTROL, "a")
        box.send_keys(words)
        return self.browser.find_elements(By.CSS_SELECTOR, "#results a")

    def shoot(self, view):
        for theme in ["dark", "light"] if "SCREENSHOTS" in os.environ else []:
            self.prefer(theme)
            self.browser.save_screenshot(str(Path(os.environ["SCREENSHOTS"]) / f"{self.name}-{view}-{theme}.png"))

    def test_a_violation_leads_back_to_its_root_cause(self):
        self.simulate("timeout", status=1)
        self.assertEqual(self.texts("#verdict"), ["1 violation"])
        self.assertEqual(self.texts(".notice h3"), [])
        self.shoot("overview")
        self.find(".timeline.bad a").click()
        self.wait(lambda: self.texts("#scene [aria-current]"))
        self.assertEqual(self.texts("#scene [aria-current] b"), ["Inconsistent"])
        self.assertEqual(self.texts(".node.lit b"), ["NewOrder", "MT502", "Watchdog", "TimeOut"])
        self.assertEqual(len(self.texts(".edge.lit")), 4)
        self.assertEqual(self.texts("#roots b"), ["NewOrder"])
        self.shoot("causes")

    def test_a_funnel_shows_what_ended_the_matches(self):
        self.simulate("timeout", status=1)
        funnel = self.browser.find_element(By.XPATH, "//article[h3/span='answered']")
        counts = [count.text for count in funnel.find_elements(By.CSS_SELECTOR, "li > .number")]
        self.assertEqual(counts, ["2", "1", "1"])
        self.assertIn("1 ran out of timer:within(24 hours)", funnel.text)

    def test_a_complex_event_opens_to_its_members_at_any_depth(self):
        self.simulate("success", status=0)
        self.view("causes")
        self.follow(self.search("mt517 bank")[0])
        self.assertEqual(self.texts("#members b"), ["MT515", "MT515"])
        self.find("[data-focus=members]").click()
        self.assertEqual(self.texts(".node.lit b"), ["MT515", "MT515"])
        for depth in [1, 2]:
            self.find("#members" + " .branch" * depth + " > button").click()
        self.assertEqual(self.texts("#members b"), ["MT515", "MT515", "MT514", "MT515"])
        self.shoot("causes")
        self.follow(self.find("#members .branch .branch .branch a"))
        self.assertEqual(self.texts("#fields dd")[:3], ["T1", "pension", "3000"])

    def test_search_takes_types_and_fields(self):
        self.simulate("success", status=0)
        self.view("causes")
        self.assertEqual(len(self.search("MT514 account=growth")), 2)
        self.assertEqual(self.search("no such thing"), [])
        self.search(" ")
        Select(self.find("#kind")).select_by_visible_text("confirm")
        self.assertEqual(self.texts("#results b"), ["MT515", "MT515"])

    def test_the_race_is_independent_and_plays_as_two_messages_in_flight(self):
        self.simulate("race", status=1)
        self.view("causes")
        self.follow(self.search("mt502 action=cancel")[0])
        self.find("[data-focus=independent]").click()
        self.assertEqual(self.texts(".node.lit b").count("MT513"), 2)
        self.shoot("causes")
        self.view("playback")
        self.assertEqual(self.texts("#stage .process title"), ["Scenario", "Bank", "Broker", "ETC", "Monitor"])
        for _ in range(12):
            if "CANCEL" in self.texts("#moment")[0]:
                break
            self.find("#step-on").click()
        self.assertEqual(sorted(self.texts(".parcel")), ["MT502", "MT513"])
        self.assertEqual(self.texts("#clock"), ["2024-03-04 09:04:00"])
        self.shoot("playback")
        Select(self.find("#speed")).select_by_value("20")
        self.find("#play").click()
        self.wait(lambda: self.texts("#moment b") + self.texts("#play") == ["Inconsistent", "Play"])

    def test_the_theme_follows_the_system_until_it_is_switched(self):
        def is_dark():
            return int(self.find("body").value_of_css_property("background-color")[5:].split(",")[0]) < 128

        self.simulate("success", status=0)
        for theme in ["light", "dark"]:
            self.prefer(theme)
            self.assertEqual(is_dark(), theme == "dark")
        self.find("#theme").click()
        self.assertFalse(is_dark())

    def test_no_view_is_wider_than_a_phone(self):
        self.resize(390, 800)
        self.simulate("race", status=1)
        for view in VIEWS:
            self.view(view)
            self.assertLessEqual(self.browser.execute_script("return document.body.scrollWidth"), 390, view)
            self.shoot(f"{view}-narrow")

    def test_users_text_stays_text(self):
        texts = [
            "</script><script>window.ran = 1</script>",
            '"><img src=x onerror="window.ran = 1">',
            "<!--<script>",
            "/*DATA*/ /*SCRIPT*/ $& ${window.ran = 1} &lt; \\u003c",
            "__proto__",
        ]
        kind, field, rule = "<u>T</u>", "<s>f</s>", "</title><em>r</em>"
        rules = f"""create schema `{kind}`(`{field}` string);
            @name('{rule}') select b.`{field}` as `<q>c</q>`
            from pattern [every a=`{kind}` -> b=`{kind}`(`{field}` != '<mark>')];"""
        sent = [*texts, "a\u202eb\n", "x" * 100_000]
        events = [{"@time": at, "@type": kind, "@id": text[:60], field: text} for at, text in enumerate(sent)]
        self.replay("hostile", rules, events, "--process", field)
        self.assertEqual(self.texts(".timeline a.name"), [rule])
        self.assertIn("'<mark>'", self.texts(".funnel code")[1])
        self.view("causes")
        for link, text in zip(self.search(kind), [*texts, "a\\u{202e}b\\n", "x" * 200 + "…"], strict=True):
            self.follow(link)
            self.assertEqual(self.texts("#fields dt") + self.texts("#fields dd"), [field, text])
        self.shoot("causes")
        self.view("playback")
        self.assertLessEqual(set(texts), set(self.texts("#stage .process title")))
        self.assertEqual(self.texts("img, u, s, em, q, mark"), [])
        self.assertEqual(len(self.texts("script")), 2)
        self.assertIsNone(self.browser.execute_script("return window.ran"))

    def test_a_large_run_is_counted_whole_and_sampled(self):
        rules = """create schema Tick(k int, up boolean);
            @name('turn') select a.k as k from pattern [every a=Tick(up) -> Tick(k = a.k, not up)];
            @name('rare') @never select k from Tick(k = 54321, up);"""
        ticks = ({"@time": at * 10**6, "@type": "Tick", "k": at // 2, "up": at % 2 == 0} for at in range(120_000))
        self.replay("large", rules, ticks, status=1)
        self.assertLess(self.page.stat().st_size, 2 << 20)
        self.assertEqual(self.texts(".timeline .number"), ["120,000", "1", "60,000"])
        bars = self.texts(".timeline:nth-child(3) rect")
        self.assertEqual(sum(int(bar.split()[0].replace(",", "")) for bar in bars), 60_000)
        self.assertIn("of the 60,001 rows", self.texts(".notice p")[0])
        self.view("causes")
        self.assertEqual(self.texts("#scene [aria-current] b") + self.texts("#fields dd"), ["rare", "54321"])
        self.assertEqual(self.texts("#members .values"), ["54321 · true"])
        self.assertEqual(len(self.texts("#results a")), 200)
        self.view("playback")
        self.assertIn("sample", self.texts("#playback-scope")[0])

    def test_a_run_that_is_empty_or_stops_early_still_has_a_page(self):
        rules = "create schema Tick(k int); @name('all') select k from Tick;"
        self.replay("empty", rules, [])
        for view in VIEWS:
            self.view(view)
        self.find("#play").click()
        self.assertEqual(self.texts("#verdict"), ["0 rows"])
        self.replay("stopped", rules, [{"@time": 1, "k": 1}, {"@time": 2, "k": "two"}], status=3)
        self.assertEqual(self.texts("#verdict") + self.texts(".timeline .number"), ["Stopped early", "1", "1"])
        self.assertIn("line 2", self.texts(".notice.bad p")[0])


if __name__ == "__main__":
    unittest.main()
