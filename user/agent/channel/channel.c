/* SPDX-License-Identifier: MIT */
#include "agent/channel/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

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
		union control control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
						      .cmsg_level = SOL_SOCKET,
						      .cmsg_type = SCM_RIGHTS } };
		struct msghdr envelope = { .msg_iov = parts, .msg_iovlen = 2 };
		ssize_t bytes;

		if (!*sent && message->descriptor >= 0) {
			memcpy(CMSG_DATA(&control.header), &message->descriptor, sizeof(int));
			envelope.msg_control = &control;
			envelope.msg_controllen = sizeof(control);
		}
		bytes = sendmsg(channel, &envelope, flags | MSG_NOSIGNAL);
		if (bytes < 0 && errno != EINTR)
			return errno == EAGAIN ? 0 : -1;
		*sent += bytes > 0 ? (size_t)bytes : 0;
	}
	return 1;
}

static bool receive_all(int channel, void *buffer, size_t size, int *descriptor)
{
	for (size_t done = 0; done < size;) {
		union control control;
		struct iovec part = { (char *)buffer + done, size - done };
		struct msghdr envelope = { .msg_iov = &part,
					   .msg_iovlen = 1,
					   .msg_control = &control,
					   .msg_controllen =
						   *descriptor < 0 ? CMSG_LEN(sizeof(int)) : 0 };
		ssize_t bytes = recvmsg(channel, &envelope, MSG_CMSG_CLOEXEC);

		if (bytes == 0 || (bytes < 0 && errno != EINTR))
			return false;
		if (bytes > 0 && CMSG_FIRSTHDR(&envelope) && control.header.cmsg_type == SCM_RIGHTS)
			memcpy(descriptor, CMSG_DATA(&control.header), sizeof(int));
		done += bytes > 0 ? (size_t)bytes : 0;
	}
	return true;
}

bool channel_receive(int channel, struct message *message, size_t size_max)
{
	struct error ignored;

	*message = (struct message){ .descriptor = -1 };
	if (receive_all(channel, &message->header, sizeof(message->header), &message->descriptor) &&
	    message->header.size <= size_max)
		message->body = blob_new(message->header.size, &ignored);
	message->header.target[TARGET_NAME_BYTES - 1] = '\0';
	if (message->body &&
	    receive_all(channel, message->body->bytes, message->body->size, &message->descriptor))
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
