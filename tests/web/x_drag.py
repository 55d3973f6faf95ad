"""Dragging files onto a window of an X screen, by the XDND protocol, as a file manager does."""

import time
from contextlib import closing

import xcffib
from xcffib import xproto

_VERSION = 5
_NOW = xproto.Time.CurrentTime


class _Source:
    """The program that the files are dragged from."""

    def __init__(self, display, paths):
        self.connection = xcffib.connect(display)
        self.x, self.close = self.connection.core, self.connection.disconnect
        self.addresses = "".join(f"{path.as_uri()}\r\n" for path in paths).encode()
        self.root = self.connection.get_setup().roots[0].root
        self.window = self.connection.generate_id()
        self.x.CreateWindow(0, self.window, self.root, -1, -1, 1, 1, 0, 0, 0, 0, [])
        self.x.SetSelectionOwner(self.window, self.atom("XdndSelection"), _NOW)

    def atom(self, name):
        return self.x.InternAtom(False, len(name), name).reply().atom

    def tell(self, target, message, *numbers):
        data = xproto.ClientMessageData.synthetic([self.window, *numbers, 0, 0, 0, 0][:5], "5I")
        event = xproto.ClientMessageEvent.synthetic(32, target, self.atom(message), data)
        self.x.SendEvent(False, target, 0, event.pack())

    def give_addresses(self, asked):
        place = asked.requestor, asked.property
        self.x.ChangeProperty(0, *place, asked.target, 8, len(self.addresses), self.addresses)
        event = xproto.SelectionNotifyEvent.synthetic(
            asked.time, asked.requestor, asked.selection, asked.target, asked.property
        )
        self.x.SendEvent(False, asked.requestor, 0, event.pack())

    def wait(self, answer, deadline):
        """Return the numbers of the target's answer, and give it the files whenever it asks."""
        wanted = self.atom(answer)
        while time.monotonic() < deadline:
            self.connection.flush()
            event = self.connection.poll_for_event()
            if isinstance(event, xproto.SelectionRequestEvent):
                self.give_addresses(event)
            elif isinstance(event, xproto.ClientMessageEvent) and event.type == wanted:
                return event.data.data32
            time.sleep(0.005)
        raise TimeoutError("The window did not accept the files.")


def drag(display, paths, x, y):
    """Drop files at a place on the screen, once the window there says that it takes them."""
    deadline = time.monotonic() + 60
    with closing(_Source(display, paths)) as source:
        target = source.x.TranslateCoordinates(source.root, source.root, x, y).reply().child
        source.tell(target, "XdndEnter", _VERSION << 24, source.atom("text/uri-list"))
        accepted = False
        while not accepted:
            source.tell(target, "XdndPosition", 0, x << 16 | y, _NOW, source.atom("XdndActionCopy"))
            accepted = source.wait("XdndStatus", deadline)[1] & 1
        source.tell(target, "XdndDrop", 0, _NOW)
        source.wait("XdndFinished", deadline)
