"""The routine screen, in a browser."""

from selenium.webdriver.support.ui import Select

from tests.web.client import Client
from tests.web.launch import serving
from tests.web.made import scans_by_fat, spectra_table, with_spike
from tests.web.user import MARKUP


def test_an_operators_shift(user, address, tmp_path):
    scans, folder = scans_by_fat(), tmp_path / "instrument"
    folder.mkdir()
    with serving(tmp_path / "work") as own, Client(own) as client:
        files = {"data": [("wheat.csv", spectra_table().encode())]}
        built = client.run("build", files, target="fat", families="pls", preprocess="snv")
        key = f"{built.url.path[1:]}/results/model.json"
        client.post(f"/things/{key}", data={"in_use": "yes", "name": f"Wheat {MARKUP}"})
        user.begin(own)
        user.follow("Routine screen")
        assert user.chosen("#thing").startswith("Wheat")
        user.find("#upload").send_keys(str(tmp_path / "work" / key))
        user.until(lambda: user.chosen("#thing").startswith("model.json"))
        user.fill("#low-1", "12")
        Select(user.find("#thing")).select_by_value(key)
        user.until(lambda: user.value("[name=shown]") == key)
        assert user.value("#low-1") == ""
        user.fill("#low-1", "9")
        user.fill("#high-1", "11,0")
        user.fill("#folder", str(folder))
        user.press("#start")
        user.sees("READY", "[aria-live=assertive]")

        (folder / "good.csv").write_text(scans[10])
        user.sees("PASS", ".word")
        assert user.find(".word").size["height"] > 120
        (tmp_path / "lean.csv").write_text(scans[7])
        user.drop("h1", tmp_path / "lean.csv")
        user.sees("outside its specification, 9 to 11", ".panel.fail")
        user.drop("#results", tmp_path / "work" / key)
        user.sees("model.json", ".panel.doubt")
        (tray := tmp_path / "tray").mkdir()
        (tray / "spiked.csv").write_text(with_spike(scans[10]))
        (tray / "sound.csv").write_text(scans[10])
        (tray / "desktop.ini").write_text("[ViewState]")
        user.drop(".panel", tray)
        user.sees("The worst of 2 scans: 1 doubt, 1 pass", ".panel.doubt")

        user.driver.refresh()
        user.sees(f"Wheat {MARKUP}", "h1")
        assert [row[1:3] for row in user.rows("#results")] == [
            ["spiked", "Doubt"],
            ["sound", "Pass"],
            ["model.json", "Doubt"],
            ["lean", "Fail"],
            ["good", "Pass"],
        ]
        with user.narrow():
            user.until(lambda: user.find(".word").size["width"] < 380)
            assert user.driver.execute_script("return document.body.scrollWidth <= innerWidth")
        assert len(user.download("Download the log", "log.csv").read_bytes().splitlines()) == 5
        assert user.errors() == []
    user.sees("NO CONNECTION", ".word")
    user.begin(address)
    user.errors()  # The browser has logged the requests that got no answer.
