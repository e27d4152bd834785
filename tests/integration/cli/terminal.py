"""Uses millpond through a pseudo-terminal, in a folder that has sales.sql and orders.csv. The argument is the binary."""

import fcntl
import os
import pty
import select
import struct
import sys
import termios


class Terminal:
    def __init__(self, *arguments):
        self.pid, self.descriptor = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 100, 0, 0))
            os.execve(sys.argv[1], [sys.argv[1], *arguments], {**os.environ, "TERM": "xterm"})
        self.unread = b""

    def expect(self, text):
        """Reads up to the text, and returns what came before it."""
        while text.encode() not in self.unread:
            assert select.select([self.descriptor], [], [], 60)[0], f"waited for {text!r}, and got {self.unread!r}"
            self.unread += os.read(self.descriptor, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def press(self, keys):
        os.write(self.descriptor, keys.encode())

    def type_at_prompt(self, keys):
        self.expect("millpond> ")
        self.press(keys)

    def wait(self):
        assert os.waitpid(self.pid, 0)[1] == 0


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def the_shell_completes_aligns_and_updates_in_place():
    shell = Terminal("shell", "sales.sql", "--input", "orders=orders.csv", "--follow")
    shell.type_at_prompt("SELECT * FROM reven\t;\r")
    shell.expect(" shop  │ cents\r\n───────┼───────\r\n north │   120\r\n(1 row, ")

    shell.type_at_prompt("SELECT CHR(27) || '[31m'\rAS danger;\r")
    assert "\x1b[31m" not in shell.expect("\\u{1b}[31m")

    shell.type_at_prompt("SELECT * FROM revenue EMIT CHANGES;\r")
    shell.expect("Ctrl-C to stop")
    append("orders.csv", "1,north,7,\n")
    assert "\x1b[A" * 4 in shell.expect("north │     7")
    shell.expect("(1 row at commit")
    shell.press("\x03")

    shell.type_at_prompt("SELECT n FROM GENERATE_SERIES(1, 5000) AS t(n) ORDER BY n;\r")
    shell.expect("   20\r\n    …\r\n 4981\r\n")
    shell.expect(" 5000\r\n(5,000 rows, of which 40 are shown, ")

    shell.type_at_prompt("SELECT nothing;\r")
    shell.expect("error: ")
    shell.type_at_prompt("\x04")
    shell.wait()


def a_long_result_shows_its_ends_and_its_count():
    append("numbers.csv", "n\n" + "".join(f"{n}\n" for n in range(1, 70_001)))
    for sql in ["SELECT * FROM 'numbers.csv'", "CREATE TABLE t AS SELECT * FROM 'numbers.csv'"]:
        run = Terminal("run", "-c", sql, "--max-rows", "3")
        run.expect("     1\r\n     2\r\n     …\r\n 70000\r\n(70,000 rows, of which 3 are shown")
        run.wait()


def a_followed_query_stays_live_and_in_order():
    append("votes.csv", "who,n\nann,1\nbob,2\n")
    run = Terminal("run", "--follow", "-c", "SELECT who FROM 'votes.csv' GROUP BY 1 ORDER BY SUM(n) DESC")
    run.expect(" bob\r\n ann\r\n(2 rows at commit")
    append("votes.csv", "ann,5\n")
    assert "\x1b[A" * 5 in run.expect(" ann\r\n bob\r\n(2 rows at commit")
    run.press("\x03")
    run.wait()


the_shell_completes_aligns_and_updates_in_place()
a_long_result_shows_its_ends_and_its_count()
a_followed_query_stays_live_and_in_order()
