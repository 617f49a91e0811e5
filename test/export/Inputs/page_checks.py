"""Uses the exported pages as a person would: by mouse and keys, reading what is on the screen."""

import os
import unittest

from browser import Browser

TIMELINE = "#timeline canvas"


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.page = cls.enterClassContext(Browser())

    def setUp(self):
        self.page.open("sample.html")

    def tearDown(self):
        self.page.assert_no_errors()

    def selected(self):
        return self.page.text("#details h2")

    def test_opens_on_the_unusually_slow_call(self):
        self.assertIn("request(number=77) = -77", self.page.text("#slowest tbody tr"))
        self.assertRegex(self.page.text("#details"), r"(?s)number\s+77.*usleep.*100 calls.*work")
        self.assertEqual(len(self.page.texts("#details .histogram .marked")), 1)

    def test_strings_stay_text(self):
        for text in ("</script><img src=x onerror=alert(1)><!--", "=1+1"):
            self.page.press("Escape", "/", *text, "Enter")
            self.assertIn(f'echo(text="{text}"', self.page.text("#slowest tbody"))
            self.assertIn(f'"{text}"', self.page.texts("#details dd"))
        self.assertIn("</title><i>", self.page.text("h1"))
        self.assertEqual(self.page.texts("img, b, i"), [])

    def test_search(self):
        before = self.page.pixels(TIMELINE)
        self.page.press("/", *"NUMBER=7")
        self.assertEqual(self.page.text("#matches"), "11 calls")
        self.assertEqual(len(self.page.texts("#slowest tbody tr")), 11)
        self.assertEqual(len(self.page.texts("#functions tbody tr")), 1)
        self.assertNotEqual(self.page.pixels(TIMELINE), before)
        self.page.press("Enter", "Enter")
        self.assertEqual(self.page.text("#matches"), "2 of 11")
        self.page.press("Escape")
        self.assertEqual(self.page.text("#matches"), "")

    def test_zoom(self):
        whole = self.page.text("#range"), self.page.pixels(TIMELINE)
        box = self.page.box(TIMELINE)
        x, y = box["x"] + 600, box["y"]
        for zoom in (
            lambda: self.page.press("w"),
            lambda: self.page.click("#zoom-in"),
            lambda: self.page.mouse("mouseWheel", x, y + 60, deltaX=0, deltaY=-240),
            lambda: self.page.drag(x, y + 10, x + 100),
        ):
            zoom()
            self.assertNotEqual(self.page.text("#range"), whole[0])
            self.assertNotEqual(self.page.pixels(TIMELINE), whole[1])
            self.page.press("0")
            self.assertEqual(self.page.text("#range"), whole[0])

    def test_click_a_slow_call(self):
        self.page.press("/", *"refuse")
        whole = self.page.text("#range")
        self.page.click("#slowest tbody tr")
        self.assertIn("threw an exception", self.page.text("#details"))
        self.assertNotEqual(self.page.text("#range"), whole)

        # It is now in the middle of the timeline, one row under main.
        box = self.page.box(TIMELINE)
        x = box["x"] + 150 + (box["width"] - 150) / 2
        self.page.click_at(x, box["y"] + 47)
        self.assertEqual(self.selected(), "main")
        self.assertIn("unfinished", self.page.text("#details"))
        self.page.click_at(x, box["y"] + 66)
        self.assertEqual(self.selected(), "refuse")

    def test_keys_walk_the_calls(self):
        self.page.press("1", "ArrowDown")
        self.assertEqual(self.selected(), "usleep")
        self.page.press("ArrowUp", "ArrowRight")
        self.assertEqual(self.page.texts("#details dd"), ["78", "-78"])
        self.page.press("3", "ArrowDown")
        self.assertEqual(len(self.page.texts('#slowest [aria-current="true"]:focus')), 1)

    def test_function_table_sorts(self):
        self.page.press("4")
        self.page.click("#functions th:nth-child(2) button")
        self.assertEqual(self.page.texts("#functions td")[:2], ["request", "100"])
        self.page.click("#functions th:nth-child(1) button")
        names = self.page.texts("#functions td:first-child")
        self.assertEqual(names, sorted(names))

    def test_flame_graph(self):
        self.page.press("2")
        box = self.page.box("#flame canvas")
        self.page.click_at(box["x"] + 100, box["y"] + 36)
        self.assertIn(self.selected(), ("main", "work"))
        self.assertIn(f"in {self.selected()}", self.page.text("#range"))
        self.page.press("0")
        self.assertIn("in all threads", self.page.text("#range"))

    def test_light_and_dark(self):
        background = "getComputedStyle(document.body).backgroundColor"
        light = self.page.evaluate(background)
        self.page.open("sample.html", "dark")
        self.assertNotEqual(self.page.evaluate(background), light)
        self.page.press("t")
        self.assertEqual(self.page.evaluate(background), light)

    def test_says_what_it_left_out(self):
        self.assertEqual(self.page.texts("#notes li"), [])
        self.page.open("large.html")
        self.assertLess(os.path.getsize("large.html"), 20_000_000)
        self.assertRegex(self.page.text("#notes"), r"hold 120,0\d\d of 400,004 calls")
        self.assertIn("400,000", self.page.text("#functions"))

    def test_nothing_selected(self):
        self.page.open("empty.html")
        self.page.press(*"wsadf0234t1", "ArrowDown", "2", "ArrowDown")
        self.assertIn("0 calls", self.page.text("#facts"))


unittest.main()
