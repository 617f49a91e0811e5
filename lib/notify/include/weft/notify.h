/* Notifications from the user's weft-consumerd: those of triggers, finished rotations and
 * snapshots. Link with -lweft-notify. A connection is for one thread at a time. */
#ifndef WEFT_NOTIFY_H
#define WEFT_NOTIFY_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_notifications weft_notifications;

/* Connects. All that happens after it returns is delivered. On failure it returns NULL and sets
 * errno: ENOENT if no daemon runs, EACCES if it is another user's, EBUSY if it has too many
 * clients. */
weft_notifications* weft_notifications_open(void);

/* Waits up to `timeout_ms` for the next notification, or for ever if that is negative.
 * Returns 1 and sets *json to one JSON object, which lasts until the next call; 0 if none came;
 * or -1 with errno set: EPIPE once the daemon has gone, EINTR after a signal handler. */
int weft_notifications_next(weft_notifications* notifications, int timeout_ms, const char** json);

/* For poll(). Once it is readable, call weft_notifications_next with no timeout until that
 * returns 0, and do so once before the first poll. */
int weft_notifications_fd(const weft_notifications* notifications);

void weft_notifications_close(weft_notifications* notifications);

#ifdef __cplusplus
}
#endif

#endif
