<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars that compare.py runs EsperBench.java with. followby itself doesn't depend on Esper. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>followby</groupId>
  <artifactId>esper-bench</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties>
    <esper.version>9.0.0</esper.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>com.espertech</groupId>
      <artifactId>esper-common</artifactId>
      <version>${esper.version}</version>
    </dependency>
    <dependency>
      <groupId>com.espertech</groupId>
      <artifactId>esper-compiler</artifactId>
      <version>${esper.version}</version>
    </dependency>
    <dependency>
      <groupId>com.espertech</groupId>
      <artifactId>esper-runtime</artifactId>
      <version>${esper.version}</version>
    </dependency>
  </dependencies>
</project>
