/* What a terminal does to the bytes that pass through it. */
#include "tests/syscalls/terminal.h"

#define RUB_OUT "\b \b"

/* Types one line on a new terminal whose flags differ from the default by `toggled`. */
static void check_typing(struct termios toggled, const char *keys, const char *line, const char *echo)
{
	struct terminal terminal = open_terminal();
	CHANGE_MODES(terminal.slave, modes.c_iflag ^= toggled.c_iflag; modes.c_lflag ^= toggled.c_lflag);
	send_text(terminal.master, keys);
	CHECK_STR(read_once(terminal.slave), line);
	EXPECT_TEXT(terminal.master, echo);
	CHECK(!has_input(terminal.master));
}

#define DEFAULT_MODES ((struct termios){0})
#define INPUT_MODES(flags) ((struct termios){.c_iflag = (flags)})
#define LOCAL_MODES(flags) ((struct termios){.c_lflag = (flags)})

static void check_output(tcflag_t flags, const char *written, const char *shown)
{
	struct terminal terminal = open_terminal();
	CHANGE_MODES(terminal.slave, modes.c_oflag = flags);
	send_text(terminal.slave, written);
	EXPECT_TEXT(terminal.master, shown);
	CHECK(!has_input(terminal.master));
}

static struct terminal open_raw_terminal(cc_t least, cc_t tenths)
{
	struct terminal terminal = open_terminal();
	CHANGE_MODES(terminal.slave, cfmakeraw(&modes); modes.c_cc[VMIN] = least; modes.c_cc[VTIME] = tenths);
	return terminal;
}

TEST(default_settings)
{
	struct termios modes;
	OK(tcgetattr(open_terminal().slave, &modes));
	CHECK_EQ(modes.c_iflag, ICRNL | IXON);
	CHECK_EQ(modes.c_oflag, OPOST | ONLCR);
	CHECK_EQ(modes.c_cflag, B38400 | CS8 | CREAD);
	CHECK_EQ(modes.c_lflag, ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN);
	CHECK_MEM(modes.c_cc, "\003\034\177\025\004\0\1\0\021\023\032\0\022\017\027\026\0", 17);
}

TEST(reads_one_line_at_a_time)
{
	struct terminal terminal = open_terminal();
	send_text(terminal.master, "one");
	CHECK(!has_input(terminal.slave));
	send_text(terminal.master, "\rtwo\n");
	EXPECT_TEXT(terminal.master, "one\r\ntwo\r\n");
	CHECK_EQ(ask(terminal.slave, FIONREAD), 8);
	CHECK_STR(read_once(terminal.slave), "one\n");
	EXPECT_TEXT(terminal.slave, "t");
	CHECK_STR(read_once(terminal.slave), "wo\n");
}

TEST(end_of_file_key)
{
	struct terminal terminal = open_terminal();
	send_text(terminal.master, "ab\004\004cd\004e\n");
	EXPECT_TEXT(terminal.master, "abcde\r\n");
	CHECK_EQ(ask(terminal.slave, FIONREAD), 6);
	CHECK_STR(read_once(terminal.slave), "ab");
	CHECK_STR(read_once(terminal.slave), "");
	EXPECT_TEXT(terminal.slave, "cd");
	CHECK_STR(read_once(terminal.slave), "e\n");
}

TEST(other_line_ends)
{
	struct terminal terminal = open_terminal();
	CHANGE_MODES(terminal.slave, modes.c_cc[VEOL] = ';'; modes.c_cc[VEOL2] = '!');
	send_text(terminal.master, "a;b!c\n");
	CHECK_STR(read_once(terminal.slave), "a;");
	CHECK_STR(read_once(terminal.slave), "b!");
}

TEST(erasing)
{
	check_typing(DEFAULT_MODES, "\177ab\177c\n", "ac\n", "ab" RUB_OUT "c\r\n");
	check_typing(DEFAULT_MODES, "\001\177\n", "\n", "^A" RUB_OUT RUB_OUT "\r\n");
	check_typing(DEFAULT_MODES, "abc\t\177\n", "abc\n", "abc\t\b\b\b\b\b\r\n");
	check_typing(DEFAULT_MODES, "a-bc \027\n", "a-\n", "a-bc " RUB_OUT RUB_OUT RUB_OUT "\r\n");
	check_typing(DEFAULT_MODES, "ab\025c\n", "c\n", "ab" RUB_OUT RUB_OUT "c\r\n");
	check_typing(LOCAL_MODES(ECHOKE), "ab\025c\n", "c\n", "ab^U\r\nc\r\n");
	check_typing(LOCAL_MODES(ECHOE), "ab\177\n", "a\n", "ab^?\r\n");
	check_typing(LOCAL_MODES(ECHOPRT), "abc\177\177d\n", "ad\n", "abc\\cb/d\r\n");
	check_typing(INPUT_MODES(IUTF8), "a\u00e9\177\n", "a\n", "a\u00e9" RUB_OUT "\r\n");
	check_typing(LOCAL_MODES(IEXTEN), "a\027\n", "a\027\n", "a^W\r\n");
}

TEST(erasing_a_tab_after_a_prompt)
{
	struct terminal terminal = open_terminal();
	send_text(terminal.slave, "name> ");
	send_text(terminal.master, "\t\177\n");
	EXPECT_TEXT(terminal.master, "name> \t\b\b\r\n");
}

TEST(echo_that_was_never_shown_takes_no_columns)
{
	check_typing(DEFAULT_MODES, "\023held\003\t\177\n", "\n", "^C\t\b\b\b\b\b\b\r\n");
}

TEST(quoting_and_reprinting)
{
	check_typing(DEFAULT_MODES, "\026\003\026\177\n", "\003\177\n", "^\b^C^\b^?\r\n");
	check_typing(DEFAULT_MODES, "ab\022\n", "ab\n", "ab^R\r\nab\r\n");
}

TEST(input_translation)
{
	check_typing(INPUT_MODES(IGNCR), "a\r\n", "a\n", "a\r\n");
	check_typing(INPUT_MODES(ICRNL), "a\r\n", "a\r\n", "a^M\r\n");
	check_typing(INPUT_MODES(INLCR), "a\n\r", "a\r\n", "a^M\r\n");
	check_typing(INPUT_MODES(ISTRIP | IUCLC), "\341B\n", "ab\n", "ab\r\n");
	check_typing(INPUT_MODES(PARMRK), "\377\n", "\377\377\n", "\377\r\n");
}

TEST(echo_modes)
{
	check_typing(LOCAL_MODES(ECHO), "secret\n", "secret\n", "");
	check_typing(LOCAL_MODES(ECHO | ECHONL), "secret\n", "secret\n", "\r\n");
	check_typing(LOCAL_MODES(ECHOCTL), "\001\n", "\001\n", "\001\r\n");
	check_typing(LOCAL_MODES(ICANON), "\r", "\n", "\r\n");
	check_typing(LOCAL_MODES(ICANON), "\n", "\n", "^J");
}

TEST(signal_keys_flush_the_input)
{
	check_typing(LOCAL_MODES(ECHO), "lost\003kept\n", "kept\n", "");
	check_typing(LOCAL_MODES(NOFLSH), "a\003b\n", "ab\n", "a^Cb\r\n");
	check_typing(LOCAL_MODES(ISIG), "a\003b\n", "a\003b\n", "a^Cb\r\n");
}

TEST(output_processing)
{
	check_output(OPOST | ONLCR, "a\nb", "a\r\nb");
	check_output(ONLCR | OLCUC, "a\nb", "a\nb");
	check_output(OPOST | OCRNL | OLCUC, "a\rb", "A\nB");
	check_output(OPOST | ONOCR, "\ra\r\r", "a\r");
	check_output(OPOST | ONLRET | XTABS, "abc\t|\n\t|", "abc     |\n        |");
}

TEST(an_overlong_line_can_still_end)
{
	struct terminal terminal = open_terminal();
	CHANGE_MODES(terminal.slave, modes.c_lflag &= ~(tcflag_t)ECHO);
	send_text(terminal.master, format("%5000s\n", ""));
	CHECK_STR(read_once(terminal.slave), format("%4095s\n", ""));
}

TEST(typed_ahead_input_survives_a_change_of_mode)
{
	struct terminal terminal = open_terminal();
	send_text(terminal.master, "a\nb");
	EXPECT_TEXT(terminal.master, "a\r\nb");
	CHANGE_MODES(terminal.slave, modes.c_lflag &= ~(tcflag_t)ICANON);
	CHECK_EQ(ask(terminal.slave, FIONREAD), 3);
	CHANGE_MODES(terminal.slave, modes.c_lflag |= ICANON);
	CHECK_STR(read_once(terminal.slave), "a\nb");
}

TEST(raw_reads_without_a_minimum)
{
	CHECK_STR(read_once(open_raw_terminal(0, 0).slave), "");
	CHECK_STR(read_once(open_raw_terminal(0, 1).slave), "");

	struct terminal terminal = open_raw_terminal(0, 255);
	send_text(terminal.master, "x");
	CHECK_STR(read_once(terminal.slave), "x");
	OK(fcntl(terminal.slave, F_SETFL, O_NONBLOCK));
	FAILS(read(terminal.slave, &(char){0}, 1), EAGAIN);
}

TEST(raw_reads_wait_for_the_minimum)
{
	struct terminal terminal = open_raw_terminal(3, 0);
	send_text(terminal.master, "ab");
	CHECK(!has_input(terminal.slave));
	pid_t reader = SPAWN(CHECK_STR(read_once(terminal.slave), "abc"));
	wait_until_asleep(reader);
	send_text(terminal.master, "c");
	CHECK_EXITS(reader, 0);

	terminal = open_raw_terminal(3, 1);
	send_text(terminal.master, "a");
	CHECK_STR(read_once(terminal.slave), "a");
}

static void check_stream(int from, int to)
{
	enum { PIECES = 100, PIECE = 1000 };
	pid_t writer = SPAWN(for (int i = 0; i < PIECES; i++) send_text(from, format("%*d", PIECE, i)));
	for (int i = 0; i < PIECES; i++)
		EXPECT_TEXT(to, format("%*d", PIECE, i));
	CHECK_EXITS(writer, 0);
}

TEST(a_full_terminal_holds_the_writer_back)
{
	struct terminal terminal = open_raw_terminal(1, 0);
	check_stream(terminal.master, terminal.slave);
	check_stream(terminal.slave, terminal.master);
}

TEST(stop_and_start_keys)
{
	struct terminal terminal = open_terminal();
	OK(fcntl(terminal.slave, F_SETFL, O_NONBLOCK));
	send_text(terminal.master, "\023a");
	CHECK(!has_input(terminal.slave));
	CHECK_EQ(ready_events(terminal.master), POLLOUT);
	FAILS(write(terminal.slave, "b", 1), EAGAIN);

	send_text(terminal.master, "\021");
	EXPECT_TEXT(terminal.master, "a");
	send_text(terminal.slave, "b");
	EXPECT_TEXT(terminal.master, "b");
}

TEST(tcflow)
{
	struct terminal terminal = open_terminal();
	OK(tcflow(terminal.slave, TCOOFF));
	pid_t writer = SPAWN(send_text(terminal.slave, "late"));
	wait_until_asleep(writer);
	send_text(terminal.master, "\021");
	CHECK(!has_input(terminal.slave) && !has_input(terminal.master));
	OK(tcflow(terminal.slave, TCOON));
	CHECK_EXITS(writer, 0);

	OK(tcflow(terminal.slave, TCIOFF));
	OK(tcflow(terminal.slave, TCION));
	EXPECT_TEXT(terminal.master, "late\023\021");
	FAILS(tcflow(terminal.slave, 9), EINVAL);
}

TEST(the_master_has_flow_characters_of_its_own)
{
	struct terminal terminal = open_terminal();
	struct termios modes;
	OK(tcgetattr(terminal.slave, &modes));
	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VSTOP] = 'x';
	modes.c_cc[VSTART] = _POSIX_VDISABLE;
	OK(tcsetattr(terminal.slave, TCSANOW, &modes));
	OK(tcflow(terminal.master, TCIOFF));
	EXPECT_TEXT(terminal.slave, "\023");
	OK(tcflow(terminal.master, TCION));
	EXPECT_TEXT(terminal.slave, "\021");
}

TEST(an_end_stopped_by_tcflow_drops_flow_characters)
{
	struct terminal terminal = open_terminal();
	OK(tcflow(terminal.master, TCOOFF));
	OK(tcflow(terminal.master, TCIOFF));
	OK(tcflow(terminal.master, TCOON));
	CHECK(!has_input(terminal.slave));

	OK(tcflow(terminal.slave, TCOOFF));
	OK(tcflow(terminal.slave, TCIOFF));
	OK(tcflow(terminal.slave, TCOON));
	send_text(terminal.slave, "a");
	EXPECT_TEXT(terminal.master, "a");
}

TEST(a_flow_character_overtakes_held_echo)
{
	struct terminal terminal = open_terminal();
	send_text(terminal.master, "\023a");
	CHECK(!has_input(terminal.slave));
	OK(tcflow(terminal.slave, TCIOFF));
	EXPECT_TEXT(terminal.master, "\023");
	send_text(terminal.master, "\021");
	EXPECT_TEXT(terminal.master, "a");
}

TEST(tcflush_and_tcdrain)
{
	struct terminal terminal = open_terminal();
	send_text(terminal.master, "old\n");
	CHECK(has_input(terminal.slave));
	OK(tcflush(terminal.slave, TCIFLUSH));
	CHECK(!has_input(terminal.slave));

	send_text(terminal.master, "older\n");
	CHECK(has_input(terminal.slave));
	struct termios modes;
	OK(tcgetattr(terminal.slave, &modes));
	OK(tcsetattr(terminal.slave, TCSAFLUSH, &modes));
	CHECK(!has_input(terminal.slave));

	OK(tcdrain(terminal.slave));
	OK(tcsendbreak(terminal.slave, 0));
	EXPECT_TEXT(terminal.master, "old\r\nolder\r\n");
	FAILS(tcflush(terminal.slave, 9), EINVAL);
}

TEST(external_processing)
{
	struct terminal terminal = open_terminal();
	CHANGE_MODES(terminal.slave, modes.c_lflag |= EXTPROC);
	send_text(terminal.master, "a\177\003");
	EXPECT_TEXT(terminal.slave, "a\177\003");
	send_text(terminal.master, "\004");
	CHECK_STR(read_once(terminal.slave), "");
	CHECK(!has_input(terminal.master));
}
