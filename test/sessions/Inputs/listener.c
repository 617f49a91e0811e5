/* Prints notifications until the daemon has gone. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <weft/notify.h>

int main(void) {
  weft_notifications* notifications = weft_notifications_open();
  if (notifications == NULL) return errno == ENOENT ? 2 : 1;
  const char* json = "ready";
  int result = 1;
  for (; result >= 0; result = weft_notifications_next(notifications, 0, &json)) {
    struct pollfd readable = {weft_notifications_fd(notifications), POLLIN, 0};
    if (result == 1) puts(json);
    fflush(stdout);
    if (result == 0) poll(&readable, 1, -1);
  }
  const int has_gone = errno == EPIPE;
  weft_notifications_close(notifications);
  return has_gone ? 0 : 1;
}
