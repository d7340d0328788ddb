CFLAGS = -O1 -fPIC -pthread

all: tour tour-fixed tour-static

libprimes.so: primes.o
	$(CC) -shared -o $@ $^

tour: tour.o libprimes.so
	$(CC) -o $@ $< -L. -lprimes -Wl,-rpath,'$$ORIGIN'

tour-fixed: tour.o primes.o
	$(CC) -no-pie -o $@ $^

tour-static: tour.o primes.o
	$(CC) -static -o $@ $^
