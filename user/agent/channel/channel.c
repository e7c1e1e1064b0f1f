/* SPDX-License-Identifier: MIT */
#include "agent/channel/channel.h"

#include "os/descriptor_passing.h"

#include <errno.h>
#include <unistd.h>

int channel_send(int channel, const struct message *message, size_t *sent, int flags)
{
	struct message_header header = message->header;

	header.size = message->body ? message->body->size : 0;
	while (*sent < sizeof(header) + header.size) {
		size_t of_header = *sent < sizeof(header) ? *sent : sizeof(header);
		struct iovec parts[] = {
			{ (char *)&header + of_header, sizeof(header) - of_header },
			{ message->body ? message->body->bytes + (*sent - of_header) : NULL,
			  header.size - (*sent - of_header) },
		};
		ssize_t bytes = send_with_descriptor(channel, parts, 2,
						     *sent ? -1 : message->descriptor, flags);

		if (bytes < 0 && errno != EINTR)
			return errno == EAGAIN ? 0 : -1;
		*sent += bytes > 0 ? (size_t)bytes : 0;
	}
	return 1;
}

bool channel_receive(int channel, struct message *message, size_t size_max)
{
	struct error ignored;

	*message = (struct message){ .descriptor = -1 };
	if (receive_whole(channel, &message->header, sizeof(message->header),
			  &message->descriptor) &&
	    message->header.size <= size_max)
		message->body = blob_new(message->header.size, &ignored);
	message->header.target[TARGET_NAME_BYTES - 1] = '\0';
	if (message->body &&
	    receive_whole(channel, message->body->bytes, message->body->size, &message->descriptor))
		return true;
	message_release(message);
	return false;
}

void message_release(struct message *message)
{
	if (message->descriptor >= 0)
		close(message->descriptor);
	blob_drop(message->body);
	*message = (struct message){ .descriptor = -1 };
}
