package example;

import java.util.concurrent.CompletableFuture;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;

@SpringBootApplication
public class Hello {
    private static final CompletableFuture<String> received = new CompletableFuture<>();

    @JmsListener(destination = "hello.spring")
    void receive(String text) {
        received.complete(text);
    }

    public static void main(String[] arguments) {
        try (var context = SpringApplication.run(Hello.class, arguments)) {
            context.getBean(JmsTemplate.class).convertAndSend("hello.spring", "Hello from Spring Boot");
            System.out.println("Received: " + received.join());
        }
    }
}
