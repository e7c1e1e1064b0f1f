/* SPDX-License-Identifier: MIT */
#include "os/descriptor_passing.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
	char bytes[CMSG_SPACE(sizeof(int))];
	struct cmsghdr header;
};

ssize_t send_with_descriptor(int socket, struct iovec *parts, size_t count, int descriptor,
			     int flags)
{
	union control control = { { 0 } };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = count,
				  .msg_control = &control,
				  .msg_controllen = descriptor < 0 ? 0 : sizeof(control) };

	control.header.cmsg_len = CMSG_LEN(sizeof(descriptor));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &descriptor, sizeof(descriptor));
	return sendmsg(socket, &message, flags | MSG_NOSIGNAL);
}

static ssize_t receive_some(int socket, void *bytes, size_t size, int *descriptor)
{
	union control control;
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = *descriptor < 0 ? CMSG_LEN(sizeof(int)) : 0 };
	ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

	if (got > 0 && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(descriptor, CMSG_DATA(&control.header), sizeof(*descriptor));
	return got;
}

bool receive_whole(int socket, void *bytes, size_t size, int *descriptor)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = receive_some(socket, (char *)bytes + done, size - done, descriptor);

		if (got == 0 || (got < 0 && errno != EINTR))
			return false;
		done += got > 0 ? (size_t)got : 0;
	}
	return true;
}
