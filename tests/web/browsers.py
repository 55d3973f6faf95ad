"""Chromium and Firefox, and what each does in its own way."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from selenium import webdriver

from tests.web.launch import chromium
from tests.web.user import User

_FIREFOX_SETTINGS = {
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.provider.mozilla.updateURL": "",
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    # Whatever else it would ask of the internet ends here: no host's name is looked up.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}
_FIREFOX_ERRORS = """
const errors = Services.console.getMessageArray().filter(each =>
  each instanceof Ci.nsIScriptError && each.flags === each.errorFlag
  && each.sourceName.startsWith("http"));
Services.console.reset();
return errors.map(each => `${each.sourceName}: ${each.errorMessage}`);
"""


class ChromiumUser(User):
    PROGRAMS = ("chromium", "chromedriver")

    @classmethod
    @contextmanager
    def started(cls, downloads):
        with chromium(downloads) as driver:
            yield cls(driver, downloads)

    def drag(self, paths, x, y):
        for step in ("dragEnter", "dragOver", "drop"):
            data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
            event = {"type": step, "x": x, "y": y, "data": data}
            self.driver.execute_cdp_cmd("Input.dispatchDragEvent", event)

    @contextmanager
    def narrow(self):
        size = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def errors(self):
        logged = [entry["message"] for entry in self.driver.get_log("browser")]
        return [text for text in logged if "status of 422" not in text]


@contextmanager
def _screen():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1360x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


class FirefoxUser(User):
    """Firefox has no command to drop files, so it gets an X screen on which they are dragged."""

    PROGRAMS = ("firefox", "geckodriver", "Xvfb")

    @classmethod
    @contextmanager
    def started(cls, downloads):
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox")
        options.preferences.update(_FIREFOX_SETTINGS, **{"browser.download.dir": str(downloads)})
        with _screen() as display:
            service = webdriver.FirefoxService(
                shutil.which("geckodriver"),
                service_args=["--allow-system-access"],  # To read the console.
                env=os.environ | {"DISPLAY": display, "GDK_BACKEND": "x11"},
            )
            with webdriver.Firefox(options, service) as driver:
                driver.set_window_rect(0, 0, 1360, 1000)
                user = cls(driver, downloads)
                user.display = display
                yield user

    def drag(self, paths, x, y):
        from tests.web.x_drag import drag

        left, top = self.driver.execute_script("return [mozInnerScreenX, mozInnerScreenY]")
        drag(self.display, paths, round(left + x), round(top + y))

    def _in_window(self, script):
        with self.driver.context(self.driver.CONTEXT_CHROME):
            return self.driver.execute_script(script)

    @contextmanager
    def narrow(self):
        # The window itself cannot be made so narrow.
        self._in_window("gBrowser.selectedBrowser.style.maxWidth = '380px'")
        try:
            yield
        finally:
            self._in_window("gBrowser.selectedBrowser.style.maxWidth = ''")

    def errors(self):
        return self._in_window(_FIREFOX_ERRORS)


USERS = {"chromium": ChromiumUser, "firefox": FirefoxUser}
