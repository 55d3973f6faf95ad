"""The page as a person uses it, in a browser."""

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

MARKUP = "<img src=x onerror=alert(1)>"


class User:
    """`browsers` adds `drag`, `narrow` and `errors` for each browser."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.origin = driver, downloads, None

    def begin(self, address):
        """Open the address that a server printed, with nothing downloaded yet."""
        for file in self.downloads.iterdir():
            file.unlink()
        self.origin = address.partition("/?")[0]
        self.driver.get(address)

    def until(self, condition):
        return WebDriverWait(self.driver, 90, 0.05, [WebDriverException]).until(
            lambda _: condition()
        )

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def sees(self, text, selector="main"):
        return self.until(lambda: any(text in each.text for each in self.all(selector)))

    def open(self, task):
        self.driver.get(f"{self.origin}/tasks/{task}")

    def press(self, selector):
        element = self.find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        ActionChains(self.driver, duration=0).click(element).perform()

    def press_twice(self, selector):
        clicks = ActionChains(self.driver, duration=0).click(self.find(selector)).pause(0.1).click()
        try:
            clicks.perform()
        except WebDriverException as error:
            # Firefox's driver says this when the next page arrives during the second click.
            if "reply cannot be cloned" not in error.msg:
                raise
            self.until(lambda: clicks.reset_actions() is None)

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def follow(self, text):
        self.until(lambda: self.driver.find_element("link text", text)).click()

    def give(self, selector, path):
        self.find(selector).send_keys(str(path))
        self.find("#task:not([aria-busy]) :is(.preview, .error)")

    def run(self):
        self.press("#run")
        return self.find(".headline").text

    def download(self, text, name):
        self.until(lambda: self.driver.find_element("partial link text", text)).click()
        self.until(
            lambda: (
                (self.downloads / name).stat().st_size if (self.downloads / name).exists() else 0
            )
        )
        return self.downloads / name

    def settled(self):
        self.find("#task:not([aria-busy])")

    def example(self, task, number=1):
        self.open(task)
        self.press(f"#example-{number}")
        self.find("#task:not([aria-busy]) .preview")

    def choose(self, selector, start):
        """Choose the first option whose label starts so."""
        box = Select(self.find(selector))
        box.select_by_index([each.text.startswith(start) for each in box.options].index(True))
        self.settled()

    def chosen(self, selector):
        return Select(self.find(selector)).first_selected_option.text

    def value(self, selector):
        return self.find(selector).get_property("value")

    def fill(self, selector, text):
        self.driver.execute_script(
            "arguments[0].closest('details')?.setAttribute('open', '')", box := self.find(selector)
        )
        box.clear()
        box.send_keys(text.replace("\n", Keys.ENTER))

    def drop(self, selector, *paths):
        """Drag files from outside the browser onto an element."""
        box = self.driver.execute_script(
            "arguments[0].scrollIntoView({block: 'center'});"
            "return arguments[0].getBoundingClientRect().toJSON()",
            self.find(selector),
        )
        self.drag(paths, box["x"] + 9, box["y"] + 9)

    def visit(self, path):
        self.driver.get(f"{self.origin}{path}")

    def rows(self, selector):
        """Return the text of each cell of a table's body, whether it is in view or not."""
        script = (
            "return [...arguments[0].tBodies[0].rows]"
            ".map(row => [...row.cells].map(cell => cell.textContent.trim()))"
        )
        return self.driver.execute_script(script, self.find(selector))
