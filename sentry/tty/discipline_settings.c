/* A terminal's settings: those that it starts with, and what follows from a change. */
#include "sentry/tty/discipline_parts.h"

enum { DEFAULT_SPEED = 38400 };

void discipline_reset_settings(struct discipline *discipline)
{
	static const struct abi_termios defaults = {
		.input = ICRNL | IXON,
		.output = OPOST | ONLCR,
		.control = B38400 | CS8 | CREAD,
		.local = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
		.characters =
			{
				[VINTR] = CONTROL('C'),
				[VQUIT] = CONTROL('\\'),
				[VERASE] = CHARACTER_DELETE,
				[VKILL] = CONTROL('U'),
				[VEOF] = CONTROL('D'),
				[VMIN] = 1,
				[VSTART] = CONTROL('Q'),
				[VSTOP] = CONTROL('S'),
				[VSUSP] = CONTROL('Z'),
				[VREPRINT] = CONTROL('R'),
				[VDISCARD] = CONTROL('O'),
				[VWERASE] = CONTROL('W'),
				[VLNEXT] = CONTROL('V'),
			},
	};
	discipline->settings = (struct abi_termios2){defaults, DEFAULT_SPEED, DEFAULT_SPEED};
}

/* The bits a second that a code such as B9600 stands for. BOTHER stands for `other`. */
static uint32_t speed_of(uint32_t code, uint32_t other)
{
	static const uint32_t low[] = {0,   50,   75,   110,  134,  150,  200,   300,
	                               600, 1200, 1800, 2400, 4800, 9600, 19200, 38400};
	static const uint32_t high[] = {57600,   115200,  230400,  460800,  500000,  576000,  921600, 1000000,
	                                1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};
	if (code == BOTHER)
		return other;
	return code & CBAUDEX ? high[code - B57600] : low[code];
}

/* Whether ^S and ^Q are the flow control, which a remote end in packet mode may then do by itself. */
static bool has_standard_flow_control(const struct abi_termios *modes)
{
	return (modes->input & IXON) && modes->characters[VSTOP] == CONTROL('S') &&
	       modes->characters[VSTART] == CONTROL('Q');
}

static void report_change(struct discipline *discipline, const struct abi_termios *old)
{
	bool standard = has_standard_flow_control(&discipline->settings.modes);
	if (standard != has_standard_flow_control(old))
		discipline_report(discipline, standard ? TIOCPKT_DOSTOP : TIOCPKT_NOSTOP,
		                  TIOCPKT_DOSTOP | TIOCPKT_NOSTOP);
	if ((old->local | discipline->settings.modes.local) & EXTPROC)
		discipline_report(discipline, TIOCPKT_IOCTL, 0);
}

void discipline_configure(struct discipline *discipline, const struct abi_termios2 *settings)
{
	const struct abi_termios old = discipline->settings.modes;
	struct abi_termios modes = settings->modes;
	modes.control = (modes.control & ~(uint32_t)(CSIZE | PARENB)) | CS8 | CREAD;

	uint32_t input_code = (modes.control >> IBSHIFT) & CBAUD;
	uint32_t output_speed = speed_of(modes.control & CBAUD, settings->output_speed);
	uint32_t input_speed = input_code == B0 ? output_speed : speed_of(input_code, settings->input_speed);
	discipline->settings = (struct abi_termios2){modes, input_speed, output_speed};

	report_change(discipline, &old);
	if ((old.local ^ modes.local) & (ICANON | EXTPROC))
		discipline_regroup_input(discipline);
	if (!(modes.input & IXON) && discipline->flow == FLOW_STOPPED_BY_KEY)
		discipline_set_flow(discipline, FLOW_RUNNING);
	discipline_digest(discipline);
}
