#include <spanbpf.h>
#include <unistd.h>

int main(void)
{
	for (int request = 0; request < 100; request++) {
		SPANBPF_SPAN("request");
		usleep(1000);
		SPANBPF_SPAN("reply");
		usleep(3000);
	}
}
